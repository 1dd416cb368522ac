"""The predict command."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("predict", f"{__name__}.command:command", "Write masks or labels for audio, or for filmed LEDs.")
