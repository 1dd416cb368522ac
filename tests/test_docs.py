import re
import sys
from pathlib import Path

import pytest

import earsight

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml")], ids=lambda text: text[:24])
def test_recipes_in_the_docs_are_valid(text, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    assert earsight.check(tmp_path / "mine.yaml").outline().rows[-1][4] > 0


def test_the_plugin_in_the_docs_works(tmp_path, monkeypatch):
    (tmp_path / "earsight_fog").mkdir()
    for name, text in zip(("__init__", "layers"), blocks(ROOT / "docs/plugins.md", "python"), strict=True):
        (tmp_path / f"earsight_fog/{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    registry = earsight.Registry([__import__("earsight_fog")])
    model = earsight.check("blinky/power", ["model.fog={use: fog, after: light}"], registry=registry).model
    assert isinstance(model.layer("fog"), sys.modules["earsight_fog.layers"].Fog)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
