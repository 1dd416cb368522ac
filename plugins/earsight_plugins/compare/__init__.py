"""The compare command."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command(
        "compare", f"{__name__}.command:command", "Train several recipes on the same data, and write one table."
    )
