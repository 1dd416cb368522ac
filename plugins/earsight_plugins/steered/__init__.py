"""Tie each kind of sound to its place: weight the spectrum first, and steer second."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("encoder", "bin_weights", f"{__name__}.weights:BinWeights", "Soft weights for each spectral bin.")
    yield Component("fusion", "correlate", f"{__name__}.correlate:Correlate", "GCC-PHAT of each weighting.")
    yield Component("encoder", "steer", f"{__name__}.beams:Beams", "Correlations, onto the camera's columns.")
    yield Component("head", "columns", f"{__name__}.columns:Columns", "Draws a mask column by column.")
