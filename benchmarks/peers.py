"""Time earsight and its peers on the same work and one core, and check that they agree.

Run it with nothing else running: python benchmarks/peers.py
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", PRA_NUM_THREADS="1")

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import librosa
import numpy as np
import pyroomacoustics as pra
import torch
from scipy.signal import butter, sosfilt

from earsight.devices import keep_freed_memory
from earsight.report import Table
from earsight_plugins.rooms.images import LEAD, absorption
from earsight_plugins.rooms.mixing import Soundscape, record
from earsight_plugins.rooms.scenes import Rooms
from earsight_plugins.spatial.angular import AngularSpectrum
from earsight_plugins.spectral.mel import Mfcc

CPU, RATE, SAMPLES, BATCH = torch.device("cpu"), 16000, 32000, 16
Row = tuple[str, str, float, float, float]  # work, peer, the peer's seconds, ours, error in dB


def seconds(work: Callable[[], object], repeats: int = 7) -> float:
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))


def error_db(ours: Any, theirs: Any) -> float:
    return float(10 * np.log10(np.square(np.asarray(ours) - theirs).sum() / np.square(theirs).sum()))


def mixtures(rooms: Rooms) -> Iterator[Row]:
    layout = rooms.layout(rooms.rng("test", 0))
    sources = np.array([placed.mouth for placed in layout.objects])
    noise = np.random.default_rng(0).normal(size=(len(sources), SAMPLES))
    sounds = list(sosfilt(butter(4, 100, "high", fs=RATE, output="sos"), noise).astype(np.float32))

    def peer(order: int) -> Any:
        room = pra.ShoeBox(layout.box.size, fs=RATE, materials=pra.Material(absorption(layout.box)), max_order=order)
        room.add_microphone_array(layout.rig.microphones.T)
        for source, sound in zip(sources, sounds, strict=True):
            room.add_source(source, signal=sound)
        room.simulate()
        return room.mic_array.signals[:, LEAD : LEAD + SAMPLES]

    ours = partial(
        record, rooms.room, [Soundscape(layout.box, layout.rig.microphones, sources, sounds)], SAMPLES, RATE, CPU
    )
    # Compared above 100 Hz and without the peer's high-pass, which it cuts off at time 0 and we do not.
    pra.constants.set("rir_hpf_enable", False)
    error = error_db(ours()[0], peer(47))
    pra.constants.set("rir_hpf_enable", True)
    for order in (47, 24):
        yield (
            "audio of 2 sources",
            f"pyroomacoustics, order {order}",
            seconds(partial(peer, order)),
            seconds(ours),
            error,
        )


def angular_spectrum(rooms: Rooms, audio: torch.Tensor) -> Row:
    layer, microphones = AngularSpectrum(rooms.source), np.array(rooms.source.geometry["microphones"])
    azimuth, colatitude = np.radians(np.arange(90, -91, -1)), np.radians(np.arange(181))
    srp = pra.doa.SRP(microphones.T, RATE, 512, dim=3, azimuth=azimuth, colatitude=colatitude)

    def peer() -> None:
        spectra = librosa.stft(audio[0].numpy(), n_fft=512, hop_length=256, center=False)
        srp.locate_sources(spectra, freq_bins=list(range(1, 257)))

    theirs = seconds(peer, repeats=1)
    rows, columns = np.degrees([srp.grid.colatitude, np.pi / 2 - srp.grid.azimuth]).round().astype(int)
    error = error_db(layer(audio)[0, rows, columns], (srp.grid.values - srp.grid.values.mean()) / srp.grid.values.std())
    return "angular spectrum, 181 x 181", "pyroomacoustics SRP", theirs, seconds(partial(layer, audio)) / BATCH, error


def cepstra(rooms: Rooms, audio: torch.Tensor) -> Row:
    def peer() -> list[Any]:
        options = {"sr": RATE, "n_mfcc": 12, "n_mels": 40, "n_fft": 512, "hop_length": 256, "center": False}
        return [librosa.feature.mfcc(y=scene, **options) for scene in audio.numpy()]

    ours = partial(Mfcc(rooms.source), audio)
    return "MFCC", "librosa", seconds(peer) / BATCH, seconds(ours) / BATCH, error_db(ours().mT, np.stack(peer()))


def main() -> None:
    keep_freed_memory()  # as training does; the peers gain from it too
    rooms = Rooms(0, objects=2)
    audio, _ = rooms.load("test", range(BATCH), CPU)
    results = [*mixtures(rooms), angular_spectrum(rooms, audio), cepstra(rooms, audio)]
    rows = [
        [work, peer, 1000 * a, 1000 * b, f"{a / b:,.1f}x", f"{error:.0f} dB"] for work, peer, a, b, error in results
    ]
    Table("", ["work for one scene", "peer", "peer, ms", "earsight, ms", "ratio", "difference"], rows).show()
    if max(error for *_, error in results) > -40:
        raise SystemExit("the outputs disagree")


if __name__ == "__main__":
    main()
