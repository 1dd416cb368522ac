"""What `train.optimiser` names."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("optimiser", "adam", f"{__name__}.adam:Adam", "Adam, with decoupled weight decay.")
    yield Component("optimiser", "muon", f"{__name__}.muon:Muon", "Orthogonal updates of each weight matrix.")
