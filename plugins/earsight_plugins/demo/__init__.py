"""The demo command."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("demo", f"{__name__}.command:command", "Run both jobs on built-in sounds, and write one report.")
