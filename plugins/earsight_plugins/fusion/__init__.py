"""Ways to join two streams."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("fusion", "concat", f"{__name__}.operators:Concat", "Concatenation and a dense layer.")
    yield Component("fusion", "tucker", f"{__name__}.operators:Tucker", "Bilinear fusion with a full core tensor.")
    yield Component("fusion", "mutan", f"{__name__}.operators:Mutan", "Bilinear fusion with a low-rank core.")
