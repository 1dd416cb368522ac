"""Simulated data: sounds placed in shoebox rooms."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("dataset", "rooms", f"{__name__}.scenes:Rooms", "Objects that sound before an array and a camera.")
    yield Component("dataset", "nodes", f"{__name__}.nodes:Nodes", "One sound heard by distant microphones.")
