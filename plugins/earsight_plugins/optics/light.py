"""Light on its way from an LED to the camera."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from earsight import Signal, UserError, draws
from earsight.options import NotNegative, Positive


class Light(nn.Module):
    """Eq. 6 of Kinoshita and Ono: y = a x + ambient + noise, on (node, ..., time), in units of the sensor's range.

    a = gain (d_nearest / d)^2. The distances d come with the data, unless `distances` gives them,
    or `camera_position` (in the room's metres) has them measured to the nodes' positions.
    A `bounded` LED gives 0 to 1. `noise` is the deviation of each LED sample, as in the paper;
    by default the camera adds the noise instead, so that it does not depend on the LED's rate.
    """

    attenuation: Tensor

    def __init__(
        self,
        source: Signal,
        *,
        gain: NotNegative = 0.8,
        ambient: NotNegative = 0.1,
        distances: Sequence[Positive] | None = None,
        camera_position: tuple[float, float, float] | None = None,
        bounded: bool = True,
        noise: NotNegative = 0.0,
    ) -> None:
        super().__init__()
        source.require("time")
        if source.unit == "dB" and bounded:
            raise UserError("an LED takes 0 to 1, not dB. Put 'led_map' before it.")
        lengths = torch.tensor(_distances(source, distances, camera_position), dtype=torch.float32)
        attenuation = gain * (lengths.min() / lengths).square()
        self.register_buffer("attenuation", attenuation.view(-1, *[1] * (len(source.axes) - 1)), persistent=False)
        self.ambient, self.bounded, self.noise = ambient, bounded, noise
        self.output = source.evolve(unit="irradiance")

    def forward(self, brightness: Tensor) -> Tensor:
        light = self.attenuation * (brightness.clamp(0, 1) if self.bounded else brightness) + self.ambient
        return light + self.noise * draws.normal(light.shape, light.device) if self.noise else light


def _distances(source: Signal, given: Sequence[float] | None, camera: Sequence[float] | None) -> Sequence[float]:
    if given and camera:
        raise UserError("give 'distances' or 'camera_position', not both")
    if camera:
        if "nodes" not in source.geometry:
            raise UserError("this data does not say where its nodes are. Give 'distances'.")
        given = [math.dist(node, camera) for node in source.geometry["nodes"]]
        if min(given) < 1e-3:
            raise UserError(f"the camera is at the same place as node {given.index(min(given))}")
    distances: Sequence[float] | None = given or source.geometry.get("distances")
    if not distances:
        raise UserError("this data does not say how far the camera is. Give 'distances' or 'camera_position'.")
    if len(distances) != source.shape[0]:
        raise UserError(f"there are {len(distances)} distances for {source.shape[0]} nodes")
    return distances
