"""Recordings whose truth is known, made by pyroomacoustics."""

import numpy as np
import pyroomacoustics as pra
from scipy.signal import lfilter

CENTRE = np.array([4.0, 4.3, 2.2])


def claps(positions, towards, distance=2.0):
    """A burst from each direction, a second apart, in a room by pyroomacoustics."""
    room, rng = pra.ShoeBox([8, 9, 5], fs=16000, materials=pra.Material(0.4), max_order=5), np.random.default_rng(0)
    room.add_microphone_array((CENTRE + positions).T)
    for index, direction in enumerate(towards):
        burst = lfilter([1], [1, -0.8], rng.normal(size=4000)) * np.exp(-np.arange(4000) % 1000 / 200)
        room.add_source(CENTRE + distance * direction, 0.02 * burst, delay=index + 0.5)
    room.simulate()
    audio = np.pad(room.mic_array.signals.T, ((0, 8000), (0, 0)))
    return 0.2 * audio / abs(audio).max() + rng.normal(0, 1e-4, audio.shape)


def clap_table(pixels):
    return "time,x,y\n" + "".join(f"{index + 0.6},{x},{y}\n" for index, (x, y) in enumerate(pixels))
