"""Each page's Python runs as a reader would paste it: in order, in one namespace, in an empty folder."""

import sys
from pathlib import Path
from types import ModuleType

import pytest
from comet_checkpoints import build
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMET = "Unbabel/wmt22-comet-da"


def examples(page):
    """Padded, so that a traceback gives the page's own line numbers."""
    fences = (token for token in MarkdownIt().parse(page.read_text(encoding="utf-8")) if token.type == "fence")
    return ["\n" * (one.map[0] + 1) + one.content for one in fences if one.info.split()[:1] in (["python"], ["py"])]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", script := ModuleType("example"))
    if page.name == "comet.md":
        build(tmp_path / COMET)  # A folder of the model's name stands in for its 2.3 GB.
    for example in examples(page):
        exec(compile(example, page, "exec"), vars(script))


def test_the_readme_has_an_example():
    assert "gym.make" in examples(ROOT / "README.md")[0]
