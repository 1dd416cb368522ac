"""Directions of the sounds in a recording, with no training.

The mean PHAT cross-spectrum is modelled as plane waves plus diffuse reverberation. Waves are
added one at a time at the peak of the angular spectrum of what is still unexplained, and each
is moved again once the others are known. That parts sources whose peaks have merged.
"""

import math
from collections.abc import Iterable
from pathlib import Path

import attrs
import numpy as np
import torch
from torch import Tensor

from earsight import UserError
from earsight.audio import Samples, file_blocks
from earsight.report import Block, drawing
from earsight_plugins.geometry import SPEED_OF_SOUND
from earsight_plugins.geometry.arrays import Array, load_array
from earsight_plugins.geometry.camera import Floats, angles
from earsight_plugins.geometry.steering import Steering, phase_only
from earsight_plugins.spatial.search import Search, search_space
from earsight_plugins.spectral.stft import Stft

RATE, MOST_SOURCES, REFINEMENTS = 16000, 8, 4
WEAKEST = 0.3  # of the strongest source; anything fainter is more likely a reflection


@attrs.frozen
class Location:
    """Each direction is {"azimuth", "elevation"}, strongest first. `limits` is what the array cannot resolve."""

    directions: list[dict[str, float]]
    limits: list[str]
    towards: Floats
    spectrum: Floats

    def picture(self) -> list[Block]:
        blocks: list[Block] = []
        x, y, z = self.towards.T
        with drawing(blocks, "Angular spectrum", 8, 4) as figure:
            axes = figure.add_subplot(xlabel="azimuth (degrees)", ylabel="elevation (degrees)", aspect="equal")
            azimuth, elevation = np.degrees([np.arctan2(y, x), np.arcsin(z.clip(-1, 1))])
            dots = axes.scatter(azimuth, elevation, 14, self.spectrum, marker="s", linewidths=0)
            figure.colorbar(dots, label="GCC-PHAT", shrink=0.6)
            axes.set(xlim=(185, -185), ylim=(-90, 90), xticks=range(-180, 181, 45), yticks=range(-90, 91, 30))
            for rank, found in enumerate(self.directions, start=1):
                axes.plot(*found.values(), "r+", markersize=12)
                axes.annotate(str(rank), (found["azimuth"], found["elevation"]), (5, 5), textcoords="offset points")
        return blocks


def locate(file: str | Path, array: str | Path | Array, sources: int | None = None) -> Location:
    """Find `sources` directions in an audio file, or as many as stand out."""
    array = load_array(array)
    microphones = np.array(array.in_file_order())
    crossing = np.linalg.norm(microphones - microphones[:, None], axis=2).max() / SPEED_OF_SOUND * RATE
    window = max(512, 1 << int(8 * crossing).bit_length())
    source = array.signal(window, RATE)
    stft, search = (
        Stft(source, window, window // 2),
        search_space(microphones.tolist(), 1 if len(microphones) <= 16 else 2),
    )
    steering = Steering(microphones.tolist(), search.towards, stft.frequencies[1:], window / RATE)
    cross, frames = _mean_cross_spectra(file_blocks(Path(file), source), stft, steering)
    if not frames:
        raise UserError(f"{file} is shorter than one frame of {1000 * window / RATE:.0f} ms")
    baselines = microphones[steering.first] - microphones[steering.second]
    waves = _Waves(cross, baselines, stft.frequencies[1:], steering, search)
    chance = 6 / math.sqrt(frames * cross.numel())
    found = [dict(zip(("azimuth", "elevation"), angles(each), strict=True)) for each in waves.find(sources, chance)]
    return Location(found, search.limits, search.towards, steering(cross[None])[0].numpy())


def _mean_cross_spectra(blocks: Iterable[Samples], stft: Stft, steering: Steering) -> tuple[Tensor, int]:
    total, frames, rest = torch.zeros(()), 0, torch.zeros(stft.source.shape[0], 0)
    for block in blocks:
        rest = torch.cat([rest, torch.from_numpy(block).T], dim=1)
        if rest.shape[1] >= stft.window:
            phases = phase_only(stft(rest))[..., 1:]
            total, frames = total + steering.mean_cross_spectra(phases) * phases.shape[1], frames + phases.shape[1]
            rest = rest[:, phases.shape[1] * stft.hop :]
    return total / max(frames, 1), frames


class _Waves:
    def __init__(
        self, cross: Tensor, baselines: Floats, frequencies: Floats, steering: Steering, search: Search
    ) -> None:
        self.cross, self.baselines, self.steering, self.search = cross, baselines, steering, search
        self.wavenumbers = 2 * np.pi * frequencies / SPEED_OF_SOUND
        self.diffuse = np.sinc(np.outer(np.linalg.norm(baselines, axis=1), self.wavenumbers) / np.pi)

    def find(self, wanted: int | None, chance: float) -> list[Floats]:
        found: list[Floats] = []
        while len(found) < (wanted or MOST_SOURCES):
            trial = [*found, self._peak(self._fit(found)[1], found)]
            for index in list(range(len(trial))) * REFINEMENTS:
                weights, unexplained = self._fit(trial)
                others = trial[:index] + trial[index + 1 :]
                trial[index] = self._peak(unexplained + weights[index] * self._wave(trial[index]), others)
            weights = self._fit(trial)[0]
            if weights.max() < chance or (not wanted and weights.min() < WEAKEST * weights.max()):
                break
            found = [trial[index] for index in np.argsort(-weights)]
        return found

    def _wave(self, direction: Floats) -> np.ndarray:
        return np.asarray(np.exp(1j * np.outer(self.baselines @ direction, self.wavenumbers)))

    def _fit(self, found: list[Floats]) -> tuple[Floats, np.ndarray]:
        """The waves' least-squares weights, and what they and the reverberation leave unexplained."""
        cross, parts = self.cross.numpy(), np.stack([*map(self._wave, found), self.diffuse + 0j])
        flat = parts.reshape(len(parts), -1)
        weights = np.linalg.lstsq((flat.conj() @ flat.T).real, (flat.conj() @ cross.ravel()).real, rcond=None)[0]
        return weights[:-1], cross - np.tensordot(weights, parts, 1)

    def _peak(self, cross: np.ndarray, others: list[Floats]) -> Floats:
        response = self.steering(torch.from_numpy(cross.astype(np.complex64))[None])[0].numpy()
        for other in others:  # or one broad source would be counted twice
            response[self.search.towards @ other > math.cos(max(self.search.beam / 3, math.radians(5)))] = -np.inf
        return np.asarray(self.search.towards[response.argmax()])
