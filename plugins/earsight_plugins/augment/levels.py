"""Augmentation of levels in dB, (node, time) or (node, time, band): far cheaper than of the audio behind them."""

import math
from typing import Annotated

import torch
from torch import Tensor, nn

from earsight import Signal, UserError, draws
from earsight.options import Between, Count, NotNegative, Share

RIPPLES = 3  # cosines over the bands, of which a random filter is made


def _require_levels(source: Signal) -> None:
    if source.unit != "dB" or list(source.axes)[1:2] != ["time"] or len(source.axes) > 3:
        raise UserError(f"needs levels in dB, as 'power' and 'log_mel' give, not {source}")


def _places(count: int, like: Tensor) -> Tensor:
    """From 0 to 1 along an axis."""
    return (torch.arange(count, device=like.device) + 0.5) / count


def _stretch(places: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """Which of `places` lie in any of each scene's stretches (scene, stretch)."""
    since = places - (starts * (1 - lengths))[..., None]
    return ((since >= 0) & (since < lengths[..., None])).any(dim=1)


class Vary(nn.Module):
    """Plays each scene from a random moment, in a loop, at a speed changed by up to `speed`.

    Its gain changes by up to `gain` dB. Bands move by up to `pitch` of their number, pass a smooth
    filter of up to `colour` dB, and lose two stretches of up to `band_mask` of them; time loses two
    of up to `time_mask`. With `nodes`, only that many random nodes are kept: a saving for steps
    that share their weights. `light` sends a single node's LED over every node's distance.
    """

    def __init__(
        self,
        source: Signal,
        target: Signal,
        *,
        speed: Annotated[float, Between(0, 1)] = 0.25,
        gain: NotNegative = 10.0,
        pitch: Annotated[float, Between(0, 0.5)] = 0.08,
        colour: NotNegative = 6.0,
        band_mask: Share = 0.15,
        time_mask: Share = 0.1,
        nodes: Count | None = None,
    ) -> None:
        super().__init__()
        _require_levels(source)
        self.output, self.speed, self.gain, self.pitch, self.colour = source, speed, gain, pitch, colour
        self.band_mask, self.time_mask, self.nodes = band_mask, time_mask, nodes

    def forward(self, levels: Tensor, truths: Tensor) -> tuple[Tensor, Tensor]:
        batch, nodes, frames = levels.shape[:3]
        device, floor = levels.device, levels.flatten(1).amin(dim=1).view(-1, 1, 1, 1)
        start, speed, gain, pitch, *rest = draws.uniform((batch, 12 + RIPPLES + nodes), device).split(
            [1, 1, 1, 1, 2, 2, 2, 2, RIPPLES, nodes], dim=1
        )
        time_start, time_length, band_start, band_length, ripples, lots = rest
        kept = lots.argsort(dim=1)[:, : self.nodes] if self.nodes else torch.arange(nodes, device=device)[None]
        played = (start + _places(frames, levels) * (1 + self.speed) ** (2 * speed - 1)) * frames
        scenes = torch.arange(batch, device=device)[:, None, None]
        rows = (scenes * nodes + kept[:, :, None]) * frames + played.long()[:, None] % frames
        varied = nn.functional.embedding(rows, levels.reshape(batch * nodes * frames, -1))
        change = self.gain * (2 * gain - 1)
        masked = _stretch(_places(frames, levels), time_start, time_length * self.time_mask)[:, None, :, None]
        if (bands := varied.shape[-1]) > 1:
            order = torch.arange(bands, device=device)
            heard = (order * (1 + self.pitch * (2 * pitch - 1))).clamp(max=bands - 1)
            varied = varied @ (1 - (heard[:, None] - order[:, None]).abs()).clamp(min=0)[:, None]
            waves = (math.pi * torch.arange(1, RIPPLES + 1, device=device)[:, None] * _places(bands, levels)).cos()
            change = change + (2 * ripples - 1) @ waves * (self.colour / RIPPLES**0.5)
            masked = masked | _stretch(_places(bands, levels), band_start, band_length * self.band_mask)[:, None, None]
        # What lay on the floor stays there: a gain does not turn silence into sound.
        lifted = varied + change[:, None, None] * ((varied - floor) / 10).clamp(0, 1)
        varied = torch.where(masked, varied.mean(dim=(2, 3), keepdim=True), lifted.maximum(floor))
        return varied.view(batch, -1, *levels.shape[2:]), truths


class Mix(nn.Module):
    """With `probability`, adds the power of the batch's next scene, and that share of its label.

    The two are brought to one loudness first, and then mixed at a random ratio, as in the
    between-class learning of Tokozume, Ushiku and Harada. For classification.
    """

    def __init__(self, source: Signal, target: Signal, *, probability: Share = 0.5) -> None:
        super().__init__()
        _require_levels(source)
        if target.axes:
            raise UserError("mixes labels, not masks")
        self.output, self.classes, self.probability = source, len(target.classes), probability

    def forward(self, levels: Tensor, truths: Tensor) -> tuple[Tensor, Tensor]:
        chosen, share = draws.uniform((len(levels), 2), levels.device).unbind(dim=1)
        share, shape = share / 2 * (chosen < self.probability), (-1, *[1] * (levels.ndim - 1))
        powers = (levels * (math.log(10) / 10)).exp()
        loudest = powers.reshape(*powers.shape[:3], -1).sum(dim=3).amax(dim=(1, 2))
        # Ratios of amplitude. Neither is made more than 30 dB louder, since it may be mere noise.
        other = (share / (1 - share)).square() * (loudest / loudest.roll(1)).clamp(max=1000)
        mixed = 10 * torch.addcmul(powers, powers.roll(1, 0), other.view(shape)).log10()
        labels = truths if truths.is_floating_point() else nn.functional.one_hot(truths, self.classes).float()
        return mixed, labels.lerp(labels.roll(1, 0), share[:, None])
