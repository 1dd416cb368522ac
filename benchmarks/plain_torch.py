"""seeing/bilinear and blinky/learned as a researcher's own script would have them: stock layers, features each step."""

import csv
from itertools import combinations, pairwise
from pathlib import Path

import librosa
import numpy as np
import soundfile
import torch
from PIL import Image
from scipy.fft import dct
from scipy.signal import lfilter
from torch import Tensor, nn
from torch.nn import functional


class Scale(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mean, self.scale = torch.zeros(()), torch.ones(())

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) * self.scale


def stream(widths: list[int], strides: list[int | tuple[int, int]]) -> nn.Sequential:
    layers = [nn.Conv2d(a, b, 3, stride, 1) for (a, b), stride in zip(pairwise(widths), strides, strict=True)]
    return nn.Sequential(Scale(), *(part for layer in layers for part in (layer, nn.ReLU())), nn.Flatten())


class Bilinear(nn.Module):
    def __init__(self, microphones: np.ndarray) -> None:
        super().__init__()
        angles = np.radians(np.arange(90, -91, -1))
        up, left = (grid.ravel() for grid in np.meshgrid(angles, angles, indexing="ij"))
        towards = np.stack([np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)])
        self.first, self.second = map(list, zip(*combinations(range(len(microphones)), 2), strict=True))
        leads = torch.tensor((microphones[self.first] - microphones[self.second]) @ towards / 343).float()
        turns = (2 * torch.pi * 16000 / 512 * torch.arange(1, 257)[:, None] * leads[:, None]).flatten(0, 1)
        self.steering = torch.cat([turns.cos(), turns.sin()])
        self.mel = torch.tensor(librosa.filters.mel(sr=16000, n_fft=512, n_mels=40))
        self.cosines = torch.tensor(dct(np.eye(40), norm="ortho")[:, :12]).float()
        self.where = stream([1, 64, 64, 128, 128, 256, 256, 256], [2] * 7)
        self.what = stream([4, 64, 64, 128, 128, 256, 256], [(2, 1)] * 3 + [2] * 3)
        sizes = [(1024, 32), (1024, 32), (32, 3072), (32, 320), (32, 320)]
        self.w_a, self.w_m, self.w_v, self.m, self.n = (nn.Linear(*size, bias=False) for size in sizes)
        self.decoder = nn.Sequential(
            nn.ConvTranspose2d(128, 128, 16, 2, 7),
            nn.ReLU(),
            nn.ConvTranspose2d(128, 64, 8, 2, 3),
            nn.ReLU(),
            nn.ConvTranspose2d(64, 6, 4, 2, 1),
        )

    def forward(self, audio: Tensor) -> Tensor:
        spectra = torch.stft(audio.flatten(0, 1), 512, 256, 512, torch.hann_window(512), False, return_complex=True)
        spectra = spectra.unflatten(0, audio.shape[:2])
        phases = spectra[:, :, 1:].sgn()
        cross = (phases[:, self.first] * phases[:, self.second].conj()).mean(dim=-1).flatten(1)
        angles = torch.cat([cross.real, cross.imag], dim=1) @ self.steering
        angles = functional.layer_norm(angles, angles.shape[1:]).view(-1, 1, 181, 181)
        levels = 10 * (self.mel @ spectra.abs().square()).clamp(min=1e-10).log10()
        cepstra = levels.maximum(levels.amax(dim=(1, 2, 3), keepdim=True) - 80).mT @ self.cosines
        products = self.m(self.w_a(self.where(angles))) * self.n(self.w_m(self.what(cepstra)))
        fused = self.w_v(products.view(-1, 10, 32).sum(dim=1))
        return functional.interpolate(self.decoder(fused.view(-1, 128, 4, 6)), (360, 480), mode="bilinear")


def blocks(widths: list[int]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for before, width in pairwise(widths):
        for inputs, stride in ((before, 1), (width, 1), (width, 2)):
            layers += [nn.Conv1d(inputs, width, 3, stride, 1, bias=False), nn.BatchNorm1d(width), nn.ReLU(True)]
    return layers


class Learned(nn.Module):
    def __init__(self, distances: np.ndarray) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(
            nn.Sequential(Scale(), *blocks([1, 4, 8, 16, 32, 32, 32])[:-3], nn.Conv1d(32, 1, 3, 2, 1), nn.Sigmoid())
            for _ in distances
        )
        self.scene = nn.Sequential(Scale(), *blocks([len(distances), 32, 64, 128, 256]))
        self.label = nn.Linear(256, 5)
        self.gains = torch.tensor(0.8 * (distances.min() / distances) ** 2).float()[:, None]

    def forward(self, audio: Tensor) -> Tensor:
        blocked = lfilter([1, -1], [1, -0.99], (audio - audio[..., :1]).numpy()).astype(np.float32)
        nodes = torch.from_numpy(blocked).split(1, dim=1)
        light = torch.cat([encoder(node) for encoder, node in zip(self.encoders, nodes, strict=True)], dim=1)
        pixels = functional.avg_pool1d((self.gains * light + 0.1).repeat_interleave(3, dim=2), 25)  # 250 Hz to 30
        return self.label(self.scene(pixels + ((255 * pixels).round() / 255 - pixels).detach()).mean(dim=2))


class Files(torch.utils.data.Dataset):
    def __init__(self, corpus: Path, classes: tuple[str, ...]) -> None:
        with (corpus / "manifest.csv").open() as manifest:
            self.rows = [row for row in csv.DictReader(manifest) if row["split"] == "train"]
        self.corpus, self.classes = corpus, classes

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray | int]:
        audio, target = self.rows[index]["audio"], self.rows[index]["target"]
        truth = self.classes.index(target) if target in self.classes else np.array(Image.open(self.corpus / target))
        return soundfile.read(self.corpus / audio, dtype="float32")[0].T, truth


def train(
    model: nn.Module, files: Files, orders: list[list[int]], rates: list[float], betas: tuple, out: Path
) -> float:
    """One epoch for each order, with a rate for each step. Returns the last epoch's mean loss."""
    optimiser, rate = torch.optim.Adam(model.train().parameters(), betas=betas), iter(rates)
    for order in orders:
        losses = []
        for audio, truths in torch.utils.data.DataLoader(files, 16, sampler=order):
            optimiser.param_groups[0]["lr"] = next(rate)
            optimiser.zero_grad()
            (loss := functional.cross_entropy(model(audio), truths.long())).backward()
            optimiser.step()
            losses.append(loss.item())
        torch.save([model.state_dict(), optimiser.state_dict()], out)
    return sum(losses) / len(losses)
