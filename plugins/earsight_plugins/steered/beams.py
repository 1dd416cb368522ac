"""From cross-correlations to the camera's own columns."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from earsight import Signal, UserError
from earsight.options import Between
from earsight_plugins.geometry.camera import Camera
from earsight_plugins.geometry.steering import pair_leads
from earsight_plugins.networks.layers import Width

Cells = Annotated[int, Between(2, 512)]
STEEPEST = 60  # degrees: far enough up and down to meet the first echoes from ceiling and floor


class Beams(nn.Module):
    """(stream, pair, lag) -> (stream, feature, column), with weights that the streams share.

    The columns are the camera's, with `margin` more on each side. Each is steered to `rows`
    elevations, which gives direction in any room. A dense network of `echoes` units adds what the
    whole pattern of echoes says about each column, above all the distance.
    """

    steering: Tensor

    def __init__(
        self,
        source: Signal,
        *,
        rows: Cells = 24,
        columns: Cells = 40,
        margin: Annotated[int, Between(0, 256)] = 2,
        features: Width = 32,
        echoes: Width | None = 256,
    ) -> None:
        super().__init__()
        source.require("stream", "pair", "lag")
        if "camera" not in source.geometry:
            raise UserError("this data has no camera to steer for")
        camera, lags = Camera(**source.geometry["camera"]), source.axes["lag"]
        across = (np.arange(-margin, columns + margin) + 0.5) * camera.width / columns - 0.5
        slopes = np.tan(np.radians(np.linspace(-STEEPEST, STEEPEST, rows)))
        towards = camera.rays((camera.height - 1) / 2 + camera.focal_length * slopes, across[:, None]).reshape(-1, 3)
        leads = towards @ pair_leads(source.geometry["microphones"]) * float(source.rate)
        steering = np.sinc(leads[..., None] - np.arange(lags) + lags // 2).reshape(len(leads), -1)
        self.register_buffer("steering", torch.from_numpy(steering.T / source.axes["pair"] ** 0.5).float(), False)
        self.rows, self.direct = rows, nn.Linear(rows, features, bias=False)
        self.echoes = Echoes(steering.shape[1], echoes, len(across) * features) if echoes else None
        self.norm = nn.BatchNorm1d(features)
        axes = {"stream": source.axes["stream"], "feature": features, "column": len(across)}
        self.output = source.evolve(axes=axes, rate=0, geometry={**source.geometry, "margin": margin})

    def forward(self, correlations: Tensor) -> Tensor:
        lags = correlations.flatten(2)
        columns = self.direct((lags @ self.steering).unflatten(2, (-1, self.rows)))
        if self.echoes:
            columns = columns + self.echoes(lags).view_as(columns)
        features: Tensor = self.norm(columns.flatten(0, 2)).relu().view_as(columns).transpose(2, 3)
        return features


class Echoes(nn.Module):
    """(stream, lags) -> (stream, outputs). Each stream also hears the mean of all, to take the others out."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width), nn.ReLU())
        self.second = nn.Sequential(nn.Linear(2 * width, width, bias=False), nn.BatchNorm1d(width), nn.ReLU())
        self.last = nn.Linear(width, outputs)

    def forward(self, lags: Tensor) -> Tensor:
        own = self.first(lags.flatten(0, 1)).unflatten(0, (-1, lags.shape[1]))
        both = torch.cat([own, own.mean(dim=1, keepdim=True).expand_as(own)], dim=2)
        outputs: Tensor = self.last(own + self.second(both.flatten(0, 1)).view_as(own))
        return outputs
