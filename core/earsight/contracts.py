"""What data sets and tasks owe the core."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import torch
from torch import Tensor

from earsight.files import write_json
from earsight.report import Block, Table
from earsight.signals import Signal

SPLITS = ("train", "validation", "test")


class Dataset(ABC):
    """Scenes by split and index. Built as `Dataset(seed, **options)`, which should be quick."""

    source: Signal  # (channel, time) audio
    target: Signal
    sizes: Mapping[str, int]  # scenes in each split
    summary: str = ""  # one sentence to stand beside every score
    fingerprint: str | None = None  # changes whenever a file behind the scenes does; None: never cache
    endless: bool = False  # whether `load` makes a new training scene for any index

    @abstractmethod
    def load(self, split: str, indices: Sequence[int], device: torch.device) -> tuple[Tensor, Tensor]:
        """A batch of audio and targets. A scene must not depend on the rest of its batch."""

    def receive(self, signal: Signal) -> bool:
        """Data recorded after the channel, such as filmed light, says so here, and from now on loads `signal`."""
        return False

    def pictures(self) -> list[Block]:
        """Whatever shows a user what they configured."""
        return []


@attrs.frozen
class Evaluation:
    """How one model did on one split, with the first few scenes as examples."""

    metrics: dict[str, float]
    tally: Tensor
    truths: Tensor
    labels: Tensor
    light: Tensor | None  # what left the channel in those scenes, if the model has one
    light_rate: float


@attrs.frozen
class Window:
    """The prediction for a stretch of a recording, in seconds."""

    start: float
    end: float
    labels: Tensor
    scores: Tensor


class Task(ABC):
    """Loss, metrics, pictures and files for one kind of target. Built as `Task(output, target, **options)`."""

    criterion: str  # the metric that picks the best checkpoint; higher is better

    @abstractmethod
    def loss(self, scores: Tensor, truths: Tensor) -> Tensor: ...

    @abstractmethod
    def decide(self, scores: Tensor) -> Tensor:
        """Labels, shaped like the target."""

    def full_scores(self, scores: Tensor) -> Tensor:
        """Scores at the size of the target, as an exported model gives them."""
        return scores

    def summarise(self, window: Window) -> dict[str, Any]:
        """What was heard, as JSON values."""
        return {"labels": window.labels.tolist()}

    @abstractmethod
    def tally(self, labels: Tensor, truths: Tensor) -> Tensor:
        """Counts that add up over batches."""

    @abstractmethod
    def metrics(self, tally: Tensor) -> dict[str, float]: ...

    def trivial(self, tally: Tensor) -> tuple[str, Tensor] | None:
        """The name and tally of the answer that needs no listening."""
        return None

    def class_scores(self, tallies: Mapping[str, Tensor]) -> Table:
        return Table("", ["class", *tallies], [])

    def pictures(self, systems: Mapping[str, Evaluation]) -> list[Block]:
        return []

    def write_windows(self, windows: Iterable[Window], folder: Path) -> str:
        """Write one recording's predictions as they come, and sum them up in a line."""
        write_json(
            folder / "windows.json", rows := [{"start": w.start, "end": w.end, **self.summarise(w)} for w in windows]
        )
        return f"{len(rows)} window(s)"

    def write_target(self, truth: Tensor, folder: Path, stem: str) -> str:
        """Store a scene's target in a corpus, and return its cell of the manifest."""
        return json.dumps([truth.tolist()])  # in a list, or a negative number would pass for a spreadsheet's formula

    @staticmethod
    def read_target(cell: str, folder: Path, target: Signal) -> Tensor:
        return torch.tensor(json.loads(cell)[0])
