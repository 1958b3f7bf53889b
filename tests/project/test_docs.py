"""The pages' links resolve, and their Python runs as pasted: in order, in one namespace, in an empty folder."""

import re
import sys
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit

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


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    slugs = [
        re.sub(r"[^\w -]", "", "".join(part.content for part in text.children).lower()).replace(" ", "-")
        for opening, text in pairwise(MarkdownIt().parse(page.read_text(encoding="utf-8")))
        if opening.type == "heading_open"
    ]
    return {f"{slug}-{before}" if (before := slugs[:at].count(slug)) else slug for at, slug in enumerate(slugs)}


def broken_links(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    for token in (child for block in blocks for child in block.children or ()):
        if (link := token.attrs.get("href") or token.attrs.get("src")) and not (parts := urlsplit(link)).scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            if not target.exists() or (parts.fragment and unquote(parts.fragment) not in anchors(target)):
                yield link


def test_every_relative_link_and_anchor_resolves():
    assert [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `lag_s`, twice\n# `lag_s`, twice\n[a](#lag_s-twice-1) [b](page.md#gone) ![c](gone.png)")
    assert list(broken_links(page)) == ["page.md#gone", "gone.png"]
