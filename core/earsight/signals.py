"""What flows between steps, described before any of it exists."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import prod
from typing import Any, Self

import attrs

from earsight.errors import UserError


def _frozen(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(items)


@attrs.frozen
class Signal:
    """One item of a batch: a tensor of this signal is shaped (batch, *shape)."""

    axes: Mapping[str, int]
    rate: Fraction = attrs.field(default=Fraction(0), converter=Fraction)  # along "time", per second
    unit: str = ""
    geometry: Mapping[str, Any] = attrs.field(factory=dict)  # JSON values: microphones, camera, distances
    task: str = ""  # of a target: the task that learns it
    classes: tuple[str, ...] = attrs.field(default=(), converter=_frozen)
    picks: tuple[int, ...] = attrs.field(default=(), converter=_frozen)  # of audio: a device's useful channels
    device_channels: int = 0  # how many channels that device records, if known

    def __attrs_post_init__(self) -> None:
        if any(size < 1 for size in self.shape):
            raise UserError(f"nothing would be left of the signal: {self}")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.axes.values())

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def seconds(self) -> float:
        return float(self.axes["time"] / self.rate)

    def evolve(self, **changes: Any) -> Self:
        """A copy with some fields changed. The geometry travels along."""
        return attrs.evolve(self, **changes)

    def require(self, *axes: str) -> None:
        """Refuse a signal that does not end in these axes."""
        if tuple(self.axes)[-len(axes) :] != axes:
            raise UserError(f"needs an input that ends in ({', '.join(axes)}), but gets {self}")

    def as_json(self) -> dict[str, Any]:
        """Values that `Signal(**values)` takes back."""
        return {**attrs.asdict(self), "rate": str(self.rate)}

    def __str__(self) -> str:
        return "(" + ", ".join(f"{name} {size}" for name, size in self.axes.items()) + ")"
