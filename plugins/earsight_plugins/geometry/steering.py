"""Steered response by look-up in the lag domain.

Each pair's cross-spectrum becomes a finely sampled cross-correlation once; a direction then
costs two look-ups a pair, not a sum over frequencies.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from earsight import UserError
from earsight_plugins.geometry import SPEED_OF_SOUND
from earsight_plugins.geometry.arrays import Point
from earsight_plugins.geometry.camera import Floats

LAGS_PER_SAMPLE = 16
MAX_LOOKUPS = 40_000_000


def phase_only(spectra: Tensor) -> Tensor:
    """The phase transform: unit magnitude, and zero where there is no sound."""
    parts = torch.view_as_real(spectra)
    power = parts[..., 0].square() + parts[..., 1].square()
    return spectra * power.add_(1e-30).rsqrt_()


def cross_spectra(spectra: Tensor, *, mean: bool = False) -> Tensor:
    """(mic, frames, bins) -> (pairs, frames, bins), in `Steering`'s order of pairs, or their `mean` over frames."""
    rows = (spectra[i] * spectra[i + 1 :].conj() for i in range(len(spectra) - 1))
    return torch.cat([row.mean(dim=1) if mean else row for row in rows])


class Steering(nn.Module):
    """Cross-spectra (items, pairs, bins), at `frequencies` in hertz -> mean response (items, directions)."""

    basis: Tensor
    lookups: Tensor
    weights: Tensor

    def __init__(
        self, microphones: Sequence[Point], towards: Floats, frequencies: Floats, window_seconds: float
    ) -> None:
        super().__init__()
        first, second = np.triu_indices(len(microphones), 1)
        if len(first) * len(towards) > MAX_LOOKUPS:
            raise UserError(f"{len(towards):,} directions for {len(first)} pairs are too many. Use a coarser grid.")
        baselines = np.array(microphones)[first] - np.array(microphones)[second]
        self.leads, self.frequencies = baselines.T / SPEED_OF_SOUND, frequencies
        longest = float(np.linalg.norm(baselines, axis=1).max()) / SPEED_OF_SOUND
        if longest > window_seconds / 2:
            raise UserError(
                f"sound takes {1000 * longest:.1f} ms to cross this array. Use a window twice that or more."
            )
        tick = 1 / (2 * frequencies.max() * LAGS_PER_SAMPLE)
        reach = math.ceil(longest / tick) + 1
        # A microphone further along a direction hears it earlier: X_i conj(X_j) turns by +2 pi f lead.
        turns = 2 * np.pi * np.outer(frequencies, np.arange(-reach, reach + 1) * tick)
        basis = np.stack([np.cos(turns), np.sin(turns)], axis=1).reshape(2 * len(frequencies), -1)
        lead = torch.from_numpy(towards @ (self.leads / tick)).float() + reach
        below, beyond = lead.int() + torch.arange(len(first), dtype=torch.int32) * (2 * reach + 1), lead.frac()
        tables = {
            "basis": torch.from_numpy(basis / (len(first) * len(frequencies))).float(),
            "lookups": torch.cat([below, below + 1], dim=1),
            "weights": torch.cat([1 - beyond, beyond], dim=1),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def plane_waves(self, towards: Floats) -> Tensor:
        """The cross-spectra (directions, pairs, bins) of sounds from far away."""
        turns = torch.from_numpy(2 * np.pi * (towards @ self.leads)[..., None] * self.frequencies).float()
        return torch.complex(turns.cos(), turns.sin())

    def forward(self, cross: Tensor) -> Tensor:
        correlations = torch.view_as_real(cross).flatten(-2) @ self.basis
        table = correlations.flatten(1).T.contiguous()
        return nn.functional.embedding_bag(self.lookups, table, per_sample_weights=self.weights, mode="sum").T
