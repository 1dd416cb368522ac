"""From a recipe to a finished run folder."""

import time
import zlib
from importlib.metadata import version
from pathlib import Path

import attrs
import torch

from earsight.contracts import SPLITS
from earsight.devices import keep_freed_memory
from earsight.documents import dump_yaml
from earsight.errors import UserError
from earsight.experiment import Experiment, check
from earsight.files import claim, differences, read_header, write_json, write_text
from earsight.layering import Overrides
from earsight.loop import Loop
from earsight.model import count_parameters
from earsight.recipe import load_recipe
from earsight.registry import Registry
from earsight.report import learning_curves, say, write_report
from earsight.runs import (
    BEST,
    FORMAT,
    HEADER,
    LATEST,
    METRICS,
    RECIPE,
    TEST,
    TRAINING,
    Run,
    load_weights,
    save_checkpoint,
)


def train(recipe: str | Path, out: str | Path, overrides: Overrides = (), *, registry: Registry | None = None) -> Run:
    """Train a recipe into the folder `out`, or resume it there. A finished run is left as it is."""
    started, folder, registry = time.monotonic(), Path(out), registry or Registry()
    experiment = check(recipe, overrides, registry=registry)
    for split in SPLITS:
        experiment.scenes(split)
    if not count_parameters(experiment.model):
        raise UserError(f"{recipe}: no step has anything to learn")
    with claim(folder, HEADER):
        require_same_run(experiment, folder)
        if (folder / METRICS).exists():
            say(f"{folder} is already finished")
        else:
            _complete(experiment, str(recipe), folder, started)
    return Run(folder, registry)


def require_same_run(experiment: Experiment, folder: Path) -> None:
    """Refuse a folder whose checkpoints came from another recipe."""
    if not (folder / HEADER).exists():
        return
    header, dataset = read_header(folder / HEADER, "run", FORMAT), experiment.dataset
    if not any((folder / name).exists() for name in (LATEST, BEST, METRICS)):
        return  # nothing was learned, so a mended recipe may start again here
    if header["recipe_checksum"] != _checksum((folder / RECIPE).read_text("utf-8")):
        raise UserError(f"{folder / RECIPE} was edited after training began. Choose another folder.")
    stored = load_recipe(folder / RECIPE, (), experiment.recipe.registry).filled(header["target"]["task"])
    changes = differences(stored, experiment.filled())
    changes += differences(header["target"]["classes"], list(dataset.target.classes), "the list of classes")
    if changes:
        raise UserError(f"{folder} holds a run of another recipe: {'; '.join(changes[:3])}. Choose another folder.")


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _complete(experiment: Experiment, name: str, folder: Path, started: float) -> None:
    dataset = experiment.dataset
    if not (folder / LATEST).exists():
        signals = {"source": dataset.source.as_json(), "target": dataset.target.as_json()}
        recipe = dump_yaml(experiment.filled())
        header = {"format": FORMAT, "earsight": version("earsight"), "recipe_checksum": _checksum(recipe)}
        write_json(folder / HEADER, header | signals)
        write_text(folder / RECIPE, recipe)
    say(f"training {name} on {experiment.device}. {dataset.summary}")
    keep_freed_memory()
    loop = Loop(experiment, folder, started)
    with torch.random.fork_rng():
        progress = loop.run()
    load_weights(experiment.model, folder)
    result = experiment.evaluate("test")
    save_checkpoint(folder / TEST, attrs.asdict(result))
    record = {
        "data": dataset.summary,
        "parameters": count_parameters(experiment.model),
        "minutes": progress.seconds / 60,
        "scenes_seen": progress.scenes,
        "device": experiment.device.type,
        "threads": torch.get_num_threads(),
        "precision": "bfloat16" if loop.mixed else "float32",
        "history": progress.history,
    }
    write_json(folder / TRAINING, record)
    curves = learning_curves({name: progress.history}, experiment.task.criterion)
    blocks = [*experiment.findings(name, result), curves, *dataset.pictures(), experiment.outline()]
    write_report(folder / "report.html", name, {"": blocks})
    write_json(folder / METRICS, result.metrics)  # last: it marks the run as finished
