"""The evaluate command."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("evaluate", f"{__name__}.command:command", "Score a run on its test split, or on other data.")
