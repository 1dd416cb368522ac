"""Write a recipe's data as ordinary files: a corpus folder."""

from collections.abc import Iterator
from pathlib import Path

import soundfile

from earsight.contracts import SPLITS, Dataset, Task
from earsight.devices import best_device
from earsight.errors import UserError
from earsight.experiment import check
from earsight.files import claim, differences, read_header, write_csv, write_json
from earsight.layering import Overrides
from earsight.registry import Registry
from earsight.report import progress_bar

FORMAT = 1
HEADER, MANIFEST = "corpus.json", "manifest.csv"
COLUMNS = ("split", "audio", "target")


def simulate(
    recipe: str | Path, out: str | Path, overrides: Overrides = (), *, registry: Registry | None = None
) -> Path:
    """Write every scene of a recipe's data to the folder `out`, and return the manifest's path."""
    experiment, folder = check(recipe, overrides, registry=registry), Path(out)
    dataset, origin = experiment.dataset, {name: experiment.filled()[name] for name in ("seed", "data")}
    origin["source_files"] = dataset.fingerprint
    with claim(folder, HEADER):
        if (folder / HEADER).exists():
            stored = read_header(folder / HEADER, "corpus", FORMAT).get("origin")
            if changes := differences(stored, origin):
                raise UserError(f"{folder} holds other data: {'; '.join(changes[:3])}. Choose another folder.")
        if not (folder / MANIFEST).exists():  # it is written last, so a corpus with one is whole
            signals = {"source": dataset.source.as_json(), "target": dataset.target.as_json()}
            write_json(folder / HEADER, {"format": FORMAT, "summary": dataset.summary, "origin": origin, **signals})
            write_csv(folder / MANIFEST, COLUMNS, _write_scenes(dataset, experiment.task, folder))
    return folder / MANIFEST


def _write_scenes(dataset: Dataset, task: Task, folder: Path) -> Iterator[tuple[str, str, str]]:
    for split in SPLITS:
        (folder / split).mkdir(exist_ok=True)
        scenes = range(dataset.sizes[split])
        with progress_bar(split, len(scenes)) as advance:
            for start in scenes[::16]:
                indices = scenes[start : start + 16]
                audio, targets = dataset.load(split, indices, best_device())
                for index, samples, target in zip(indices, audio.cpu().numpy(), targets.cpu(), strict=True):
                    stem = f"{split}/{index:06d}"
                    try:  # as floats, so that nothing clips and every level survives
                        soundfile.write(folder / f"{stem}.wav", samples.T, int(dataset.source.rate), "FLOAT")
                    except soundfile.LibsndfileError as error:
                        raise UserError(f"{folder / stem}.wav could not be written. Is the disk full?") from error
                    yield split, f"{stem}.wav", task.write_target(target, folder, stem)
                advance(indices.stop)
