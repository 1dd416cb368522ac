"""Audio from users' files and arrays, brought to a model's channels and rate in flat memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earsight.errors import UserError
from earsight.signals import Signal

Samples = NDArray[np.float32]
BLOCK = 1 << 16


@contextmanager
def open_audio(path: Path) -> Iterator[Any]:
    """A `soundfile.SoundFile` whose failures name the file."""
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        with soundfile.SoundFile(path) as sound:
            if sound.frames == 0:
                raise UserError(f"{path}: the file holds no sound")
            yield sound
    except soundfile.LibsndfileError as error:
        raise UserError(f"{path}: cannot be read as audio: {error.error_string}") from error


def finite(samples: Samples, name: object) -> Samples:
    if not np.isfinite(samples).all():
        raise UserError(f"{name}: some samples are NaN or infinite")
    return samples


def read_audio(path: Path, rate: float, start: int = 0, frames: int = -1) -> Samples:
    """(channels, samples) at `rate`. `start` and `frames` count the file's own samples."""
    with open_audio(path) as sound:
        if start:
            sound.seek(start)
        samples = finite(sound.read(frames, dtype="float32", always_2d=True), path)
        return np.concatenate(list(resampled([samples], sound.samplerate, rate))).T


def file_blocks(path: Path, source: Signal) -> Iterator[Samples]:
    """A file as blocks of (samples, channels), with the channels and rate of `source`."""
    with open_audio(path) as sound:
        picks = pick_channels(sound.channels, source, path)

        def blocks() -> Iterator[Samples]:
            # Read to the real end: the header of a compressed file can promise more than there is.
            while len(block := sound.read(BLOCK, dtype="float32", always_2d=True)):
                yield finite(block[:, picks], path)

        yield from resampled(blocks(), sound.samplerate, float(source.rate))


def array_blocks(audio: Any, rate: float, source: Signal) -> Iterator[Samples]:
    """The same for an array of (channels, samples). Integers are PCM."""
    array = np.atleast_2d(np.asarray(audio))
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fi":
        raise UserError(
            f"audio must be floats or signed PCM shaped (channels, samples), not {array.dtype} {array.shape}"
        )
    if len(array) > max(array.shape[1], source.shape[0], source.device_channels):
        raise UserError(f"audio is shaped {array.shape}, but must be (channels, samples). Transpose it.")
    if not 1000 <= rate <= 768_000:
        raise UserError(f"the sample rate must be 1,000 to 768,000 Hz, not {rate}")
    picks = pick_channels(len(array), source, "audio")
    scale = np.float32(-1 / np.iinfo(array.dtype).min if array.dtype.kind == "i" else 1)
    starts = range(0, array.shape[1], BLOCK)
    blocks = (finite(array[picks, at : at + BLOCK].T.astype(np.float32) * scale, "audio") for at in starts)
    return resampled(blocks, rate, float(source.rate))


def pick_channels(count: int, source: Signal, name: object) -> list[int]:
    if count == source.shape[0]:
        return list(range(count))
    if source.picks and count > max(source.picks) and source.device_channels in (0, count):
        return list(source.picks)
    device = f", or the {source.device_channels} that its array records" if source.device_channels else ""
    raise UserError(f"{name} has {count} channel(s), but {source.shape[0]} are needed{device}")


def resampled(blocks: Iterable[Samples], rate: float, new_rate: float) -> Iterator[Samples]:
    if rate == new_rate:
        yield from blocks
        return
    stream = None
    for block in blocks:
        if stream is None:
            # Resample about the opening level, or a DC offset would ring at both ends like a click.
            stream, level = soxr.ResampleStream(rate, new_rate, block.shape[1]), block.mean(axis=0)
        yield stream.resample_chunk(np.ascontiguousarray(block - level)) + level
    if stream is not None:
        yield stream.resample_chunk(np.zeros((0, len(level)), np.float32), last=True) + level


def windows(blocks: Iterable[Samples], length: int) -> Iterator[tuple[int, int, Samples]]:
    """Cut a stream into (start, end, (channels, length)).

    What is left over, if a tenth of a window or more, gets a last window that ends with the
    stream. Only a stream shorter than one window is padded.
    """
    kept, start, done = None, 0, 0  # `kept` begins at sample `start`; windows cover up to `done`
    for block in blocks:
        kept = block if kept is None else np.concatenate([kept, block])
        while start + len(kept) >= done + length:
            kept, start, done = kept[done - start :], done, done + length
            yield start, done, kept[:length].T
    if kept is None or not len(kept):
        raise UserError("the recording is too short to hear")
    end = start + len(kept)
    if not done:
        yield 0, end, np.pad(kept.T, ((0, 0), (0, length - end)), mode="mean")
    elif end - done >= length / 10:
        yield end - length, end, kept[-length:].T
