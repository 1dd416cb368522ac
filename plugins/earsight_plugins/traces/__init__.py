"""From a video of real Blinkies to LED traces, channel options and a data set."""

from collections.abc import Iterator

from earsight import Command, Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("dataset", "traces", f"{__name__}.dataset:LabelledTraces", "Filmed LEDs, with label intervals.")


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command(
        "blinky", f"{__name__}.command:blinky", "Read LEDs from video, calibrate them, or film simulated ones."
    )
