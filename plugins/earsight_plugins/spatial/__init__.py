"""Features that compare channels, and the locate command."""

from collections.abc import Iterator

from earsight import Command, Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component(
        "feature", "gcc_phat", f"{__name__}.angular:AngularSpectrum", "GCC-PHAT angular spectrum of any array."
    )
    yield Component(
        "feature", "spatial_cepstrum", f"{__name__}.cepstrum:SpatialCepstrum", "Principal axes of log power over nodes."
    )


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("locate", f"{__name__}.command:command", "Print where the sounds in a recording come from.")
