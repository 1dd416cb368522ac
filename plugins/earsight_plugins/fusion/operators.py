"""Fusion of vectors, after Irie et al. Inputs of any shape are flattened.

Each linear map starts out keeping the variance of its input. With torch's smaller default, the
product of two streams starts too faint to tell scenes apart.
"""

from typing import Annotated

import torch
from torch import Tensor, nn

from earsight import Signal
from earsight.options import Between

Size = Annotated[int, Between(1, 65536)]
Core = Annotated[int, Between(1, 512)]


def _linear(inputs: int, outputs: int, *, bias: bool = False, terms: int = 1) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=bias)
    nn.init.normal_(layer.weight, std=(inputs * terms) ** -0.5)
    return layer


class Concat(nn.Module):
    """One or more inputs, joined and passed through a dense layer of `hidden` ReLUs, to `size` values."""

    def __init__(self, *sources: Signal, hidden: Size = 36, size: Size = 3072) -> None:
        super().__init__()
        self.squeeze = _linear(sum(source.size for source in sources), hidden, bias=True)
        self.expand = _linear(hidden, size, bias=True)
        self.output = sources[0].evolve(axes={"feature": size}, rate=0, unit="")

    def forward(self, *inputs: Tensor) -> Tensor:
        joined = torch.cat([value.flatten(1) for value in inputs], dim=1)
        fused: Tensor = self.expand(self.squeeze(joined).relu())
        return fused


class _Bilinear(nn.Module):
    """The factor matrices W_a, W_m and W_v around a core."""

    def __init__(self, first: Signal, second: Signal, core: int, size: int) -> None:
        super().__init__()
        self.first, self.second, self.expand = (
            _linear(first.size, core),
            _linear(second.size, core),
            _linear(core, size),
        )
        self.output = first.evolve(axes={"feature": size}, rate=0, unit="")

    def interact(self, a: Tensor, m: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        fused: Tensor = self.expand(self.interact(self.first(first.flatten(1)), self.second(second.flatten(1))))
        return fused


class Tucker(_Bilinear):
    """Eq. 3: v = ((T x1 a W_a) x2 m W_m) x3 W_v, with a full core T of `core` cubed weights."""

    def __init__(self, first: Signal, second: Signal, *, core: Core = 32, size: Size = 3072) -> None:
        super().__init__(first, second, core, size)
        self.core = _linear(core * core, core)

    def interact(self, a: Tensor, m: Tensor) -> Tensor:
        mixed: Tensor = self.core((a[:, :, None] * m[:, None, :]).flatten(1))
        return mixed


class Mutan(_Bilinear):
    """Eq. 4: v = (sum over r of (a W_a M_r) * (m W_m N_r)) W_v. Each slice of the core has rank `rank`."""

    def __init__(self, first: Signal, second: Signal, *, core: Core = 32, rank: Core = 10, size: Size = 3072) -> None:
        super().__init__(first, second, core, size)
        self.rank = rank
        self.first_slices, self.second_slices = _linear(core, rank * core), _linear(core, rank * core, terms=rank)

    def interact(self, a: Tensor, m: Tensor) -> Tensor:
        products: Tensor = self.first_slices(a) * self.second_slices(m)
        return products.view(a.shape[0], self.rank, -1).sum(dim=1)
