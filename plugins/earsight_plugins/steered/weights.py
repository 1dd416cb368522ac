"""A small network that learns which bins of a spectrum belong together."""

import torch
from torch import Tensor, nn

from earsight import Signal, UserError
from earsight_plugins.networks.layers import Small, Stack, Width, unit
from earsight_plugins.spectral.stft import Length, Stft, in_pieces

BINS, FRAMES = 4, 2  # of a patch, which the network treats as one pixel
COARSE = (4, 2)  # patches in a pixel of the branch that sees context


class BinWeights(nn.Module):
    """Audio (mic, time) -> (frequency, time, stream): `streams` weights from 0 to 1 for each bin but DC.

    The network sees the first microphone's log spectrum, relative to the window's mean power. A fine
    branch keeps harmonics and onsets; a coarse one hears about half a second of all frequencies.
    """

    def __init__(
        self, source: Signal, *, streams: Small = 8, width: Width = 32, window: Length = 512, hop: Length = 256
    ) -> None:
        super().__init__()
        source.require("mic", "time")
        self.stft, self.streams = Stft(source, window, hop), streams
        if window % (2 * BINS * COARSE[0]):
            raise UserError(f"the window must be a multiple of {2 * BINS * COARSE[0]}, not {window}")
        rows, wide = window // 2 // BINS // COARSE[0], 2 * width
        self.fine = Stack(*unit(BINS * FRAMES, width, 2, "batch"))
        self.coarse = Stack(
            nn.Conv2d(width, wide, COARSE, COARSE, bias=False),
            nn.BatchNorm2d(wide),
            nn.ReLU(inplace=True),
            *unit(wide, wide, 2, "batch"),
        )
        self.context = Stack(
            *unit(rows * wide, 2 * wide, 1, "batch"),
            nn.Conv2d(2 * wide, 2 * wide, (1, 9), padding=(0, 4), bias=False),
            nn.BatchNorm2d(2 * wide),
            nn.ReLU(inplace=True),
            nn.Conv2d(2 * wide, rows * wide, 1),
        )
        self.refine = Stack(nn.ConvTranspose2d(wide, width, COARSE, COARSE))
        self.weigh = Stack(nn.ReLU(inplace=True), nn.Conv2d(width, BINS * FRAMES * streams, 1))
        axes = {"frequency": window // 2, "time": self.stft.frames, "stream": streams}
        self.output = source.evolve(axes=axes, rate=source.rate / hop, unit="")

    def _levels(self, audio: Tensor) -> Tensor:
        spectra = self.stft(audio[:, 0])[..., 1:]
        power = (spectra.real.square() + spectra.imag.square()).transpose(1, 2)
        levels = (power / (power.mean(dim=(1, 2), keepdim=True) + 1e-12) + 1e-4).log() / 3 + 1.5
        return nn.functional.pad(levels, (0, -levels.shape[2] % (FRAMES * COARSE[1])))

    def forward(self, audio: Tensor) -> Tensor:
        levels, batch = in_pieces(self._levels, audio), len(audio)
        patches = levels.reshape(batch, levels.shape[1] // BINS, BINS, -1, FRAMES).permute(0, 1, 3, 2, 4).flatten(3)
        fine = self.fine(patches.permute(0, 3, 1, 2))
        coarse = self.coarse(fine)
        coarse = coarse + self.context(coarse.flatten(1, 2)[:, :, None]).reshape(coarse.shape)
        scores = self.weigh(fine + self.refine(coarse.relu())).permute(0, 2, 3, 1)
        weights: Tensor = torch.sigmoid(scores).unflatten(3, (BINS, -1)).transpose(2, 3)
        return weights.reshape(*levels.shape, self.streams)[:, :, : self.stft.frames]
