from pathlib import Path
from typing import Any

import click

from earsight import UserError
from earsight.cli import PATH, out_option
from earsight.report import Table, say

rig_option = click.option(
    "--rig", "--array", "setup", required=True, metavar="NAME_OR_FILE", help="A rig file or preset."
)
audio_argument = click.argument("audio", nargs=-1, required=True, type=PATH)
POSITIVE = click.FloatRange(0, 1e6, min_open=True)


@click.group()
def rig() -> None:
    """Check an array, align it with a camera, and turn their recordings into a corpus.

    AUDIO is one multichannel file, or one file for each channel, in order.
    """


@rig.command()
@audio_argument
@rig_option
def check(audio: tuple[Path, ...], setup: str) -> None:
    """Find dead, duplicated, clipped, inverted and swapped channels."""
    from earsight_plugins.rig.check import check_rig

    health = check_rig(audio, setup)
    Table("", ["channel", "level, dB"], [[channel, f"{level:.1f}"] for channel, level in health.levels.items()]).show()
    click.echo("\n".join(f"Cannot tell: {limit}" for limit in health.limits))
    if health.faults:
        raise UserError("\n".join(health.faults))
    click.echo("No fault found.")


@rig.command()
@audio_argument
@rig_option
@click.option("--claps", required=True, type=PATH, help="A CSV of time (in the audio), x, y and maybe distance.")
@click.option("--video", type=PATH, help="The video in which the pixels were read, for its size.")
@click.option("--size", type=(click.IntRange(8), click.IntRange(8)), metavar="W H", help="Or that size itself.")
@click.option("--distance", default=2.0, type=POSITIVE, show_default=True, help="Metres, for claps without their own.")
@click.option("--out", required=True, type=PATH, help="The new rig file.")
def calibrate(audio: tuple[Path, ...], setup: str, claps: Path, out: Path, **options: Any) -> None:
    """Fit the camera's orientation and field of view to claps or words."""
    from earsight_plugins.rig.calibrate import calibrate_rig

    fit = calibrate_rig(audio, setup, claps, out, **options)
    Table("", ["clap at", "error, degrees"], [[f"{time:g} s", f"{error:.1f}"] for time, error in fit.errors]).show()
    pose = ", ".join(f"{name} {getattr(fit.camera, name):.1f}" for name in ("azimuth", "elevation", "roll", "fov"))
    click.echo(f"{pose}; residual {fit.residual:.2f} degrees -> {out}")
    say(" ".join(fit.limits))


@rig.command()
@click.argument("video", type=PATH)
@click.option("--every", default=1.0, type=POSITIVE, show_default=True, help="Seconds between frames.")
@out_option
def frames(video: Path, every: float, out: Path) -> None:
    """Write frames to label, each named by its time."""
    from earsight_plugins.rig.labels import write_frames

    click.echo(f"{write_frames(video, out, every)} frames -> {out}")


@rig.command("import")
@audio_argument
@rig_option
@click.option("--video", required=True, type=PATH)
@click.option("--classes", metavar="A,B,...", help="The names of classes 1, 2, ...; a COCO file has its own.")
@click.option("--masks", type=PATH, help="A folder of PNGs, or a COCO JSON file. By default, whatever moves.")
@click.option("--mask-rate", type=POSITIVE, help="How many a second, if masks are not numbered by the video's frames.")
@click.option("--first-mask", default=0, show_default=True, help="The number of the mask at time 0.")
@click.option("--background", type=PATH, help="A picture of the empty scene. By default, the video's median.")
@click.option("--threshold", default=30, type=click.IntRange(1, 254), show_default=True, help="Levels of change.")
@click.option("--offset", type=float, help="The audio's time at the first frame. By default, from the sound track.")
@click.option("--drift", default=0.0, type=click.FloatRange(-5e4, 5e4), help="With --offset: ppm that the audio gains.")
@click.option("--seconds", default=2.0, type=click.FloatRange(0.05, 60), show_default=True, help="Of a scene.")
@click.option(
    "--hop", default=0.5, type=click.FloatRange(0.01), show_default=True, help="Least seconds between scenes."
)
@click.option(
    "--split", default=(0.7, 0.15, 0.15), type=(float, float, float), show_default=True, help="Shares of time."
)
@click.option("--gap", default=2.0, type=click.FloatRange(0), show_default=True, help="Unused seconds between splits.")
@click.option("--rate", default=16000, type=click.IntRange(4000, 96000), show_default=True)
@out_option
def import_(audio: tuple[Path, ...], setup: str, video: Path, classes: str | None, out: Path, **options: Any) -> None:
    """Turn audio and video into a corpus."""
    from earsight_plugins.rig.importing import import_recording

    names = [name.strip() for name in classes.split(",")] if classes else ()
    click.echo(import_recording(audio, video, setup, out, classes=names, **options))


@rig.command()
@click.option("--minutes", default=20.0, type=click.FloatRange(0.1, 120), show_default=True)
@out_option
def toy(minutes: float, out: Path) -> None:
    """Simulate a toy train, as the WAV, MP4 and rig file that a user would have."""
    from earsight_plugins.rig.toy import record_toy_train

    click.echo("\n".join(map(str, record_toy_train(out, minutes))))
