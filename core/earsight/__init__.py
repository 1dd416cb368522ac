"""Learn about a scene from sound, through a physical sensing chain.

Importing this package never imports torch: the names that need it load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from earsight.errors import UserError
from earsight.registry import Command, Component, Registry, hookimpl
from earsight.signals import Signal

if TYPE_CHECKING:
    from earsight.contracts import Dataset, Task
    from earsight.corpus import simulate
    from earsight.experiment import check
    from earsight.runs import Run, evaluate, load
    from earsight.training import train

_HOMES = {
    "contracts": ("Dataset", "Task"),
    "corpus": ("simulate",),
    "experiment": ("check",),
    "runs": ("Run", "evaluate", "load"),
    "training": ("train",),
}

__all__ = [
    "Command",
    "Component",
    "Dataset",
    "Registry",
    "Run",
    "Signal",
    "Task",
    "UserError",
    "check",
    "evaluate",
    "hookimpl",
    "load",
    "simulate",
    "train",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"earsight.{home}"), name)
    raise AttributeError(f"module 'earsight' has no attribute {name!r}")
