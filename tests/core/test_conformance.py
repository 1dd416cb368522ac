import os
import subprocess
import sys

import pytest
import torch
from torch import nn

import earsight
from earsight import Signal, UserError
from earsight.registry import STEP_KINDS
from earsight.testing import check_component
from earsight_plugins.geometry.rigs import load_array

AUDIO = load_array("square").signal(8192, 16000, camera={})
NODES = Signal({"node": 3, "time": 8192}, 16000, "full scale")
LEVELS = Signal({"node": 3, "time": 250}, 250, "dB")
MEL = Signal({"node": 3, "time": 128, "band": 16}, 62.5, "dB")
LIGHT = Signal({"node": 3, "led": 2, "time": 250}, 250, "brightness", {"distances": [1, 2, 1], "tones": [3, 9]})
VECTOR, LABEL, MASK = Signal({"feature": 48}), Signal({}, classes="abc"), Signal({"y": 8, "x": 8}, classes="abc")
WEIGHTS = Signal({"band": 64, "time": 15, "bin": 4, "stream": 2}, 31.25, "brightness")
INPUTS = [
    ("mfcc log_mel spectrogram gcc_phat bin_weights blank", [AUDIO]),
    ("dc_blocker power conv1d", [NODES]),
    ("led_map spatial_cepstrum vgg1d", [LEVELS]),
    ("conv2d vgg2d causal vary mix", [MEL]),
    ("light camera flicker drift occlusion crosstalk untones attend", [LIGHT]),
    ("concat tucker mutan", [VECTOR, VECTOR]),
    ("classifier upconv", [VECTOR]),
    ("tones", [Signal({"node": 3, "value": 4, "time": 10}, 10, "brightness")]),
    ("correlate", [AUDIO, WEIGHTS]),
    ("steer", [AUDIO.evolve(axes={"stream": 2, "pair": 6, "lag": 41})]),
    ("columns", [Signal({"stream": 2, "feature": 4, "column": 12})]),
]
STEPS = {
    name: each.kind
    for name, each in earsight.Registry().components.items()
    if each.kind in STEP_KINDS and each.target.startswith("earsight_plugins")
}


@pytest.mark.parametrize("name", STEPS)
def test_every_built_in_keeps_the_rules(name):
    (sources,) = (sources for names, sources in INPUTS if name in names.split())
    target = {"head": MASK, "augment": MASK if name == "blank" else LABEL}.get(STEPS[name])
    check_component(name, *sources, target=target)


class Layer(nn.Module):
    def __init__(self, source, *, does, rate=None):
        super().__init__()
        self.output, self.does, self.secret = source.evolve(rate=rate or source.rate), does, torch.rand(())

    def forward(self, light):
        return self.does(self, light)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"does": lambda _, x: x[..., 1:]}, "declares"),
        ({"does": lambda _, x: x, "rate": 30}, "at its rate"),
        ({"does": lambda _, x: x.round()}, "no gradient"),
        ({"does": lambda _, x: x.log()}, "not finite"),
        ({"does": lambda _, x: x - x.mean()}, "depends on its batch"),
        ({"does": lambda _, x: x + 1e-7 * os.urandom(4)[0] + 1e-7 * os.urandom(4)[1] ** 0.5}, "same seed|its batch"),
        ({"does": lambda self, x: x * self.secret}, "state is lost"),
    ],
)
def test_each_broken_rule_is_named(options, message):
    with pytest.raises(AssertionError, match=message):
        check_component(Layer, LIGHT, **options)


def test_a_new_plugin_needs_only_installing(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    cli("new-plugin", "sea-mist")
    cli("new-plugin", "sea-mist", fails="already exists")
    cli("new-plugin", "light", fails="is taken")
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target=site",
        "./sea-mist",
    ]
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    for command in (install, ["pytest", "-q", "sea-mist"], ["earsight", "check", "sea_mist/example"]):
        result = subprocess.run([sys.executable, "-m", *command], env=installed, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    assert "sea_mist" in result.stdout


LOCAL = """
from torch import nn
from earsight import Component, hookimpl

class Dim(nn.Module):
    def __init__(self, source):
        super().__init__()
        self.output = source

    def forward(self, light):
        return light / 2

@hookimpl
def earsight_components():
    yield Component("channel", "dim", f"{__name__}:Dim")
"""


def test_a_local_file_is_a_plugin_only_when_asked(blinky_recipe, tmp_path, cli):
    (file := tmp_path / "own_layers.py").write_text(LOCAL)
    cli("train", blinky_recipe, "model.dim={use: dim, after: light}", "--plugin", file, "--out", tmp_path / "run")
    cli("evaluate", tmp_path / "run", fails="needs 'dim' from own_layers.py. Pass that file with --plugin.")
    cli("--plugin", file, "evaluate", tmp_path / "run")
    (tmp_path / "bad_layers.py").write_text("import absent")
    cli("list", "--plugin", tmp_path / "bad_layers.py", fails="bad_layers.py did not load")


def test_opening_a_run_or_recipe_runs_no_code(blinky_run, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    for name in ("run.json", "recipe.yaml"):
        (tmp_path / name).write_bytes((blinky_run.folder / name).read_bytes())
    torch.save({"weights": Trap()}, tmp_path / "best.pt")
    with pytest.raises(UserError, match="not a checkpoint of plain tensors"):
        earsight.load(tmp_path)
    (tmp_path / "recipe.yaml").write_text(f"seed: !!python/object/apply:os.mkdir ['{tmp_path / 'sprung'}']")
    with pytest.raises(UserError, match="tags"):
        earsight.load(tmp_path)
    assert not (tmp_path / "sprung").exists()
