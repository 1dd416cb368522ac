"""Augmentation of whole scenes of audio."""

import torch
from torch import Tensor, nn

from earsight import Signal, UserError, draws
from earsight.options import Share


class Blank(nn.Module):
    """With `probability`, replaces a scene by silence or plain noise, and its mask by background.

    The noise has a random slope, and is independent on each channel or the same on all.
    """

    def __init__(self, source: Signal, target: Signal, *, probability: Share = 0.02) -> None:
        super().__init__()
        if source.unit != "full scale" or not target.axes:
            raise UserError("needs audio, and masks as the target")
        self.output, self.probability = source, probability

    def forward(self, audio: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        lots = draws.uniform((len(audio), 4), torch.device("cpu")).tolist()
        if chosen := [(scene, *lot[1:]) for scene, lot in enumerate(lots) if lot[0] < self.probability]:
            audio, masks = audio.clone(), masks.clone()
        for scene, kind, slope, level in chosen:
            generator = torch.Generator().manual_seed(draws.seed_of(lots[scene]))
            white = torch.fft.rfft(
                torch.randn(1 if kind < 0.3 else audio.shape[1], audio.shape[2], generator=generator)
            )
            noise = torch.fft.irfft(white * torch.linspace(0.003, 1, white.shape[1]) ** -slope, audio.shape[2])
            audio[scene], masks[scene] = noise * (kind > 0.1) * 10 ** (-1 - 4 * level), 0
        return audio, masks
