"""Predictions for users' files, a folder for each."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from earsight.audio import file_blocks, open_audio, pick_channels
from earsight.files import read_json, write_json
from earsight.report import say
from earsight.runs import Run

RECEIPT = "prediction.json"


def predict(run: str | Path | Run, files: Iterable[str | Path], out: str | Path) -> list[Path]:
    """Write the masks or labels of each audio file to a folder in `out`, and return those folders."""
    run, paths = run if isinstance(run, Run) else Run(run), [Path(file) for file in files]
    for path in paths:  # find a bad file before the first long one is done
        with open_audio(path) as sound:
            pick_channels(sound.channels, run.source, path)
    Path(out).mkdir(parents=True, exist_ok=True)
    return [_predict_file(run, path, Path(out)) for path in paths]


def _predict_file(run: Run, path: Path, out: Path) -> Path:
    origin = {"audio": str(path.resolve()), "run": str(run.folder.resolve())}
    with TemporaryDirectory(prefix=".partial-", dir=out) as staging:
        summary = run.task.write_windows(run.stream(file_blocks(path, run.source)), Path(staging))
        folder, stale = _destination(out, path.stem, origin)
        written = sorted(Path(staging).iterdir())
        write_json(folder / RECEIPT, {"origin": origin, "files": [file.name for file in written]})
        for name in stale:
            (folder / Path(name).name).unlink(missing_ok=True)
        for file in written:
            file.replace(folder / file.name)
    say(f"{path}: {summary} -> {folder}")
    return folder


def _destination(out: Path, stem: str, origin: dict[str, str]) -> tuple[Path, list[str]]:
    """A free folder, or the one with this run's earlier result for this file, and the files of that result."""
    for number in count(1):
        folder = out / (stem if number == 1 else f"{stem}-{number}")
        if not folder.exists():
            break
        if (folder / RECEIPT).exists() and (receipt := read_json(folder / RECEIPT))["origin"] == origin:
            return folder, receipt["files"]
    return folder, []
