"""Commands that look after an installation."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("cache", f"{__name__}.command:cache", "Show or clear the cache of scenes and features.")
    yield Command("new-plugin", f"{__name__}.command:new", "Write a working, installable plugin to start from.")
