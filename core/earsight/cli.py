"""The `earsight` command. Each subcommand imports what it needs, so that `list` and `--help` stay quick."""

import json
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import click

import earsight
from earsight import Registry, UserError
from earsight.catalogue import catalogue, describe
from earsight.registry import resolve
from earsight.report import Block, Table, drawing, save_picture, say

PATH = click.Path(path_type=Path)
overrides_argument = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
out_option = click.option("--out", required=True, type=PATH, help="The folder to write.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Runner(click.Group):
    """Adds the plugins' commands, and turns a user's mistake into one line."""

    @cached_property
    def registry(self) -> Registry:
        return Registry()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *dict(self.registry.commands.items())})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in self.registry.commands:
            return self.commands.get(cmd_name)
        command: click.Command = resolve(self.registry.commands[cmd_name])
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summaries = {name: command.summary for name, command in self.registry.commands.items()}
        summaries |= {name: command.get_short_help_str(80) for name, command in self.commands.items()}
        with formatter.section("Commands"):
            formatter.write_dl(sorted(summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
            click.echo(named or str(error), err=True)
            sys.exit(1)


@click.group(cls=Runner)
@click.version_option(package_name="earsight")
def main() -> None:
    """Learn about a scene from sound, through a physical sensing chain."""


def _show_scores(scores: dict[str, float]) -> None:
    Table("", list(scores), [list(scores.values())]).show()


@main.command("list")
def list_everything() -> None:
    """List components and recipes."""
    catalogue(registry := Registry()).show()
    for problem in registry.problems:
        say(problem)


@main.command("describe")
@click.argument("name")
def describe_one(name: str) -> None:
    """Show a component's options, or a recipe's text."""
    text, options = describe(name, Registry())
    click.echo(text)
    if options and options.rows:
        options.show()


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
def simulate(recipe: str, overrides: tuple[str, ...], out: Path) -> None:
    """Write a recipe's data as audio files, targets and a manifest."""
    click.echo(earsight.simulate(recipe, out, overrides))


@main.command()
@click.argument("recipe")
@overrides_argument
@out_option
def train(recipe: str, overrides: tuple[str, ...], out: Path) -> None:
    """Train a recipe, or resume its run."""
    _show_scores(earsight.train(recipe, out, overrides).metrics)
    click.echo(out / "report.html")


@main.command()
@click.argument("run", type=PATH)
@overrides_argument
@json_option
@click.option("--split", default="test", show_default=True, help="Or validation, train, or heard.")
@click.option("--sweep", metavar="KEY=A,B,...", help="Score at each value of one option.")
@click.option("--picture", type=PATH, help="Plot the sweep to this PNG file.")
def evaluate(
    run: Path, overrides: tuple[str, ...], as_json: bool, split: str, sweep: str, picture: Path | None
) -> None:
    """Score a run on its test split, or on other data."""
    if not sweep:
        if picture:
            raise UserError("--picture plots a sweep. Add --sweep KEY=A,B,...")
        scores = earsight.evaluate(run, overrides, split=split)
        return click.echo(json.dumps(scores)) if as_json else _show_scores(scores)
    key, _, values = sweep.partition("=")
    table = earsight.sweep(run, key, values.split(","), overrides, split=split)
    if picture:
        save_picture(_plot(table), picture)
    rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    return click.echo(json.dumps(rows)) if as_json else table.show()


@main.command()
@click.argument("run", type=PATH)
@click.argument("files", nargs=-1, required=True, type=PATH)
@out_option
def predict(run: Path, files: tuple[Path, ...], out: Path) -> None:
    """Write masks or labels for audio files."""
    earsight.predict(run, files, out)


@main.command()
@click.option("--clear", is_flag=True, help="Delete everything in it.")
def cache(clear: bool) -> None:
    """Show or clear the cache of scenes and features."""
    from earsight.cache import cache_folder, cache_limit, clear_cache, columns

    if clear:
        clear_cache()
    rows = [[path.stem, stat.st_size / 1e9] for path, stat in columns()]
    title = f"{cache_folder()}, at most {cache_limit() / 1e9:g} GB"
    click.echo(title)
    Table("", ["column", "GB"], [*rows, ["total", sum(stat.st_size for _, stat in columns()) / 1e9]]).show()


def _plot(table: Table) -> list[Block]:
    blocks: list[Block] = []
    with drawing(blocks, table.title, 6, 3.5) as figure:
        axes = figure.add_subplot(title=table.title, xlabel=table.header[0], ylabel="score")
        for index, name in enumerate(table.header[1:], start=1):
            axes.plot([row[0] for row in table.rows], [row[index] for row in table.rows], "o-", label=name)
        axes.set_ylim(bottom=0)
        axes.legend()
    return blocks
