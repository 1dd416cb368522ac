"""What is learned, and how it is scored."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("task", "segmentation", f"{__name__}.segmentation:Segmentation", "A class for each pixel.")
    yield Component("task", "classification", f"{__name__}.classification:Classification", "A class for each window.")
