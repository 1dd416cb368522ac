"""What is installed, in words."""

from collections.abc import Iterator

from earsight import Command, hookimpl


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("list", f"{__name__}.command:list_everything", "List components and recipes.")
    yield Command("describe", f"{__name__}.command:describe_one", "Show a component's options, or a recipe's text.")
