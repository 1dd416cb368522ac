"""Recorded data, read from disk as it is needed."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("dataset", "corpus", f"{__name__}.folder:Corpus", "A folder that simulate wrote, or one like it.")
    yield Component(
        "dataset", "dcase2018_task5", f"{__name__}.dcase:Dcase2018Task5", "Domestic activities, heard by several nodes."
    )
