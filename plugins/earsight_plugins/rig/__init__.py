"""From a user's own array and camera to a corpus."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("rig", f"{__name__}.command:rig", "Check an array, align it with a camera, import recordings.")
