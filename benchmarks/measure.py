"""What the benchmarks share. Run each with nothing else running."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import soundfile

# A child inherits its parent's peak memory, so commands start from a process that has loaded nothing.
LAUNCHER = """import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)"""


def seconds(work: Callable[[], object], repeats: int = 7) -> float:
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))


def error_db(ours: Any, theirs: Any) -> float:
    return float(10 * np.log10(np.square(np.asarray(ours) - theirs).sum() / np.square(theirs).sum()))


def cold(*arguments: object, python: bool = False, stdin: Any = None) -> tuple[float, float]:
    """Seconds and peak gigabytes of an earsight command, or of Python itself, with an empty cache."""
    command = [sys.executable, *([] if python else ["-m", "earsight"]), *map(str, arguments)]
    with TemporaryDirectory() as cache:
        began, variables = time.perf_counter(), os.environ | {"EARSIGHT_CACHE": cache}
        done = subprocess.run(
            [sys.executable, "-c", LAUNCHER, *command], stdin=stdin, capture_output=True, env=variables
        )
        spent = time.perf_counter() - began
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return spent, int(done.stdout) * 1024 / 1e9


def write_loop(path: Path, samples: Any, rate: int, minutes: float) -> Path:
    """(channels, samples), again and again, as 16-bit WAV or RAW."""
    with soundfile.SoundFile(path, "w", rate, len(samples), "PCM_16") as sound:
        for _ in range(round(60 * minutes * rate / samples.shape[1])):
            sound.write(samples.T)
    return path
