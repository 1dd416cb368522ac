"""The listen command."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("listen", f"{__name__}.command:command", "Predict live, from a sound card or standard input.")
