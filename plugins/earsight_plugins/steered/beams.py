"""Weighted angular spectra on the camera's own columns."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from earsight import Signal, UserError
from earsight.options import Between
from earsight_plugins.geometry.arrays import microphones_of
from earsight_plugins.geometry.camera import Camera
from earsight_plugins.geometry.steering import Steering, cross_spectra, phase_only
from earsight_plugins.spectral.stft import Stft

Cells = Annotated[int, Between(2, 512)]
STEEPEST = 60  # degrees: far enough up and down to meet the first echoes from ceiling and floor


class Beams(nn.Module):
    """Audio and `bin_weights` -> (stream, elevation, column): GCC-PHAT of each weighting of the spectrum.

    The columns are the camera's, with `margin` more on each side, where the side walls echo. The
    rows go beyond the picture, since the echoes from floor and ceiling tell the distance.
    """

    def __init__(
        self,
        audio: Signal,
        weights: Signal,
        *,
        rows: Cells = 32,
        columns: Cells = 40,
        margin: Annotated[int, Between(0, 256)] = 4,
    ) -> None:
        super().__init__()
        microphones = microphones_of(audio)
        weights.require("frequency", "time", "stream")
        if "camera" not in audio.geometry:
            raise UserError("this data has no camera to steer for")
        camera, window = Camera(**audio.geometry["camera"]), 2 * weights.axes["frequency"]
        self.stft = Stft(audio, window, int(audio.rate / weights.rate))
        across = (np.arange(-margin, columns + margin) + 0.5) * camera.width / columns - 0.5
        down = (camera.height - 1) / 2 + camera.focal_length * np.tan(
            np.radians(np.linspace(-STEEPEST, STEEPEST, rows))
        )
        towards = camera.rays(down[:, None], across).reshape(-1, 3)
        self.steering = Steering(microphones, towards, self.stft.frequencies[1:], window / float(audio.rate))
        axes = {"stream": weights.axes["stream"], "elevation": rows, "column": len(across)}
        self.output = audio.evolve(axes=axes, rate=0, unit="", geometry={**audio.geometry, "margin": margin})

    def _pairs(self, scene: Tensor) -> Tensor:
        """(frequency, real then imaginary part of each pair, time)."""
        phases = phase_only(self.stft(scene))[..., 1:].mT.contiguous()
        pairs = cross_spectra(phases).transpose(0, 1)
        return torch.cat([pairs.real, pairs.imag], dim=1).contiguous()

    def forward(self, audio: Tensor, weights: Tensor) -> Tensor:
        weights = weights.contiguous()
        sums = torch.stack([self._pairs(scene) @ weight for scene, weight in zip(audio, weights, strict=True)])
        # Dividing by the weight keeps a short bark as clear as a sentence; the constant keeps nothing from being clear.
        means = sums / (weights.sum(dim=1).sum(dim=1) / weights.shape[1] + 0.05 * weights.shape[2])[:, None, None]
        cross = torch.complex(*means.permute(0, 3, 2, 1).flatten(0, 1).contiguous().chunk(2, dim=1))
        beams: Tensor = self.steering(cross).reshape(-1, *self.output.shape)
        return beams
