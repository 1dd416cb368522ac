"""Tie each kind of sound to its direction: weight the spectrum first, and steer second."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("encoder", "bin_weights", f"{__name__}.weights:BinWeights", "Soft weights for each spectral bin.")
    yield Component("feature", "steer", f"{__name__}.beams:Beams", "Weighted GCC-PHAT over the camera's columns.")
    yield Component("head", "columns", f"{__name__}.columns:Columns", "Draws a mask column by column.")
