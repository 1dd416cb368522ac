"""The training loop. All its randomness follows from the seed and the step, so a resumed run is an unbroken one."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import torch
from torch import Tensor

from earsight import draws
from earsight.devices import has_fast_bfloat16
from earsight.errors import UserError
from earsight.experiment import Experiment
from earsight.feed import TARGET
from earsight.recipe import TrainSettings
from earsight.report import progress_bar, say
from earsight.runs import BEST, LATEST, load_checkpoint, save_checkpoint

FIT_SCENES = 256
SAVE_SECONDS = 120


def learning_rate(settings: TrainSettings, spent: float) -> float:
    """The rate after a share `spent` of the budget."""
    if settings.schedule == "steps":
        return settings.lr * 0.1 ** sum(spent >= drop for drop in settings.drops)
    if settings.schedule == "cycle":
        return settings.lr * min(0.04 + spent / 0.1, 1) * (1 + math.cos(math.pi * spent)) / 2
    return settings.lr


@attrs.define
class Progress:
    step: int = 0
    scenes: int = 0
    seconds: float = 0.0  # wall clock, over all resumptions
    validation_seconds: float = 0.0
    losses: list[float] = attrs.Factory(list)  # since the last validation
    history: list[dict[str, float]] = attrs.Factory(list)
    finished: bool = False


class Loop:
    def __init__(self, experiment: Experiment, folder: Path, started: float) -> None:
        self.experiment, self.folder, self.started = experiment, folder, started
        self.model, self.settings = experiment.model, experiment.recipe.train
        self.steps_per_epoch = math.ceil(len(experiment.scenes("train")) / self.settings.batch)
        precision = self.settings.precision
        self.mixed = precision == "bfloat16" or (precision == "auto" and has_fast_bfloat16(experiment.device))
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(), betas=self.settings.betas, weight_decay=self.settings.weight_decay, fused=True
        )
        self.progress = Progress()

    def run(self) -> Progress:
        if (self.folder / LATEST).exists():
            self._resume()
        else:
            self._fit_statistics()
        progress, saved = self.progress, time.monotonic()
        with progress_bar("training", 1.0) as advance:
            while not progress.finished:
                epoch, done = divmod(progress.step, self.steps_per_epoch)
                remaining = self._order(epoch)[done * self.settings.batch :]
                for indices, values in self.experiment.feed.batches("train", remaining, self.settings.batch):
                    self._learn(values, epoch, indices)
                    advance(spent := self._spent())
                    progress.finished = spent >= 1
                    validate = progress.finished or progress.step % self.steps_per_epoch == 0
                    if validate:
                        self._validate()
                        progress.finished |= self._spent() >= 1
                    if validate or time.monotonic() - saved > SAVE_SECONDS:
                        self._save()
                        saved = time.monotonic()
                    if progress.finished:
                        break
        return progress

    def _order(self, epoch: int) -> list[int]:
        generator = torch.Generator().manual_seed(draws.seed_of(self.experiment.seed, "order", epoch))
        return torch.randperm(len(self.experiment.scenes("train")), generator=generator).tolist()

    def _spent(self) -> float:
        """The share of the budget that is gone, counting the validation still to come."""
        settings, progress, shares = self.settings, self.progress, []
        if settings.epochs:
            shares.append(progress.step / (settings.epochs * self.steps_per_epoch))
        if settings.minutes:
            budget, used = 60 * settings.minutes, time.monotonic() - self.started
            guess = used / (progress.scenes + FIT_SCENES) * len(self.experiment.scenes("validation"))
            shares.append(used / (budget - min(progress.validation_seconds or guess, budget / 2)))
        return min(max(shares), 1)

    @torch.no_grad()
    def _fit_statistics(self) -> None:
        def batches(name: str) -> Iterator[Tensor]:
            for _, values in self.experiment.feed.batches("train", self._order(0)[:FIT_SCENES], 16):
                yield self.model.compute(values, [name])[name]

        torch.manual_seed(draws.seed_of(self.experiment.seed, "fit"))
        for name, step in self.model.steps.items():
            if fit := getattr(self.model.layer(name), "fit", None):
                fit(partial(batches, step.inputs[0]))

    def _learn(self, batch: dict[str, Tensor], epoch: int, indices: Sequence[int]) -> None:
        model, progress, seed = self.model.train(), self.progress, self.experiment.seed
        self.optimiser.param_groups[0]["lr"] = learning_rate(self.settings, self._spent())
        torch.manual_seed(draws.seed_of(seed, "step", progress.step))
        with (
            draws.item_seeds([draws.seed_of(seed, epoch, index) for index in indices]),
            torch.autocast(self.experiment.device.type, torch.bfloat16, enabled=self.mixed),
        ):
            values = model.compute(batch, [model.last])
        loss = self.experiment.task.loss(values[model.last].float(), values[TARGET])
        if not loss.isfinite():
            broken = (name for name in model.signals if name in values and not values[name].isfinite().all())
            raise UserError(
                f"{next(broken, 'the loss')!r} gave NaN or infinity in epoch {epoch + 1}. "
                f"Any earlier checkpoint is kept in {self.folder}. Try a lower train.lr."
            )
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        progress.step += 1
        progress.scenes += len(indices)
        progress.losses.append(loss.item())

    def _validate(self) -> None:
        progress, criterion, began = self.progress, self.experiment.task.criterion, time.monotonic()
        metrics = self.experiment.evaluate("validation").metrics
        if all(metrics[criterion] >= earlier[criterion] for earlier in progress.history):
            save_checkpoint(self.folder / BEST, self.model.state_dict())
        progress.validation_seconds = time.monotonic() - began
        epoch, minutes = progress.step / self.steps_per_epoch, (time.monotonic() - self.started) / 60
        loss, progress.losses = sum(progress.losses) / len(progress.losses), []
        progress.history.append({"epoch": epoch, "minutes": minutes, "loss": loss, **metrics})
        left = minutes * (1 / self._spent() - 1)
        say(f"epoch {epoch:.4g}: loss {loss:.4f}, validation {criterion} {metrics[criterion]:.4f}, {left:.1f} min left")

    def _save(self) -> None:
        self.progress.seconds = time.monotonic() - self.started
        state = {"model": self.model.state_dict(), "optimiser": self.optimiser.state_dict()}
        save_checkpoint(self.folder / LATEST, {**state, "progress": attrs.asdict(self.progress)})

    def _resume(self) -> None:
        state: dict[str, Any] = load_checkpoint(self.folder / LATEST)
        self.model.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.progress = Progress(**state["progress"])
        self.started -= self.progress.seconds
        say(f"resuming {self.folder} in epoch {self.progress.step // self.steps_per_epoch + 1}")
