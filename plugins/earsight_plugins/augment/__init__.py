"""Steps that vary the training scenes, and do nothing otherwise."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("augment", "vary", f"{__name__}.levels:Vary", "Speed, pitch, gain and masks, on levels in dB.")
    yield Component("augment", "mix", f"{__name__}.levels:Mix", "Two scenes at once, with both labels.")
    yield Component("augment", "blank", f"{__name__}.scenes:Blank", "Noise or silence, with an empty mask.")
