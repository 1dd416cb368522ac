"""The `earsight` command. Each subcommand imports what it needs, so that `list` and `--help` stay quick."""

import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import earsight
from earsight import Registry, UserError
from earsight.registry import PLUGIN_FILES, plugin_files, resolve
from earsight.report import LEADS, Table, save_picture

PATH = click.Path(path_type=Path)
overrides_argument = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
out_option = click.option("--out", required=True, type=PATH, help="The folder to write.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Runner(click.Group):
    """Adds the plugins' commands, and turns a user's mistake into one line."""

    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        """Take --plugin from anywhere on the line, since a plugin may be what supplies the command."""
        parser = ArgumentParser(prog="earsight", add_help=False, allow_abbrev=False)
        parser.add_argument("--plugin", action="append", default=[], type=os.path.abspath)
        found, rest = parser.parse_known_args(args)
        os.environ[PLUGIN_FILES] = os.pathsep.join(dict.fromkeys([*(before := plugin_files()), *found.plugin]))
        try:
            return super().main(rest, *more, **options)
        except (UserError, OSError) as error:
            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
            click.echo(named or str(error), err=True)
            sys.exit(1)
        finally:
            os.environ[PLUGIN_FILES] = os.pathsep.join(before)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *dict(Registry().commands.items())})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in (commands := Registry().commands):
            return self.commands.get(cmd_name)
        command: click.Command = resolve(commands[cmd_name])
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summaries = {name: command.summary for name, command in Registry().commands.items()}
        summaries |= {name: command.get_short_help_str(80) for name, command in self.commands.items()}
        with formatter.section("Commands"):
            formatter.write_dl(sorted(summaries.items()))


@click.group(cls=Runner)
@click.version_option(package_name="earsight")
@click.option(
    "--plugin", metavar="FILE.py", expose_value=False, help="Use the plugin in a local file, with any command."
)
def main() -> None:
    """Learn about a scene from sound, through a physical sensing chain."""


def show_scores(scores: dict[str, float]) -> None:
    Table("", list(scores), [list(scores.values())]).show()


@main.command()
@click.argument("recipe")
@overrides_argument
@click.option("--picture", type=PATH, help="Draw the room and its first scene to this PNG file.")
def check(recipe: str, overrides: tuple[str, ...], picture: Path | None) -> None:
    """Validate a recipe, and print each step's shape and cost."""
    experiment = earsight.check(recipe, overrides)
    experiment.outline().show()
    click.echo(experiment.dataset.summary)
    if picture:
        save_picture(experiment.dataset.pictures(), picture)


@main.command()
@click.argument("recipe")
@overrides_argument
@out_option
@click.option("--shard", default="1/1", metavar="I/N", help="Write just the I-th of N shares of the scenes.")
def simulate(recipe: str, overrides: tuple[str, ...], out: Path, shard: str) -> None:
    """Write a recipe's data as audio files, targets and a manifest."""
    if not (numbers := re.fullmatch(r"(\d+)/(\d+)", shard)):
        raise UserError(f"--shard is I/N, such as 2/8, not {shard!r}")
    manifest = earsight.simulate(recipe, out, overrides, shard=(int(numbers[1]), int(numbers[2])))
    click.echo(manifest if manifest.exists() else f"shard {shard} is done. The last one to finish writes {manifest}")


@main.command()
@click.argument("recipe")
@overrides_argument
@out_option
def train(recipe: str, overrides: tuple[str, ...], out: Path) -> None:
    """Train a recipe, or resume its run."""
    show_scores(earsight.train(recipe, out, overrides).metrics)
    if LEADS:
        click.echo(out / "report.html")
