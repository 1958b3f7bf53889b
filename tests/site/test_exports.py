"""Tables and figures for papers: the right numbers, and a stranger's text as text."""

import csv
import html
import io
import re
from dataclasses import replace

import matplotlib
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from simgym.evaluation.board.model import Badge
from simgym.evaluation.site.escaping import csv_text, latex_text, one_line
from simgym.evaluation.site.figures import group_plots, pictures, system_looks
from simgym.evaluation.site.formats import as_latex, as_markdown
from simgym.evaluation.site.tables import Cell, Column, Row, Table, actions_table, ranking_table

PIECES = [*"\\|`*_~^[]()<>&#$%{}!=+-@;\"'.\n\t a1中", "<script>", "=cmd()", r"\input", "^^5c", "&lt;", "{{", "\udcff"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def table_of(text):
    return Table("id", "T", "", (Column(text, "text"), Column("n")), (Row((Cell(text), Cell("1", 1))),), f"{text} x")


@settings(max_examples=150)
@given(texts)
@example("[a](b) ![c](d) __e__ a_b_ ~~f~~ https://a.example www.a.example\\")
@example("1. a")
def test_markdown_renders_any_text_as_itself(text):
    source = as_markdown(table_of(text))
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)
    cells = re.findall(r"<(?:p|th|td)(?: [^>]*)?>([^<]*)</", rendered)
    assert list(map(html.unescape, cells)) == [one_line(f"{text} x"), one_line(text), "n", one_line(text), "1"]
    assert not re.search(r"\{\{|\{%|\$|://|www\.", source)


@settings(max_examples=150)
@given(texts)
def test_latex_holds_no_command_or_special_character_of_the_text(text):
    ours = r"\\text(backslash|asciicircum|asciitilde|asciigrave|less|greater|bar)\{\}|\\[{}$&#_%]|\{[][*]?\}"
    rest = re.sub(ours, "X", latex_text(text).replace(r"{\ttfamily\char34}", "X"))
    assert not re.search(r"[][\\{}$&#_%^~<>|*`\"\n]|--", rest)
    assert as_latex(table_of(text)).encode().count(b"\n") == 14


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *[(f"{mark}cmd()", f"'{mark}cmd()") for mark in "=+-@"],
        ("\t\r =cmd()", "'=cmd()"),
        ("a\n=cmd()", "a =cmd()"),
        ("a;=cmd()", "a;'=cmd()"),
        ("wait-k k=3", "wait-k k=3"),
    ],
)
def test_csv_holds_no_formula(text, written):
    assert csv_text(text) == written


def test_the_written_tables_hold_the_ranking(site, hostile):
    def read(name):
        return (site / "tables" / name).read_text(encoding="utf-8")

    first, second, third = csv.DictReader(io.StringIO(read("de-low.csv")))
    assert [row["System"] for row in (first, second, third)] == ["_cutter", "wait-k", f"'{hostile}"]
    assert [first[key] for key in ("chrF", "chrF low", "chrF high", "SD")] == ["80.0", "78.0", "83.0", "0.25"]
    assert [second[key] for key in ("Gap to first", "p, first", f"'{hostile}")] == ["-20.0", "0.0004", "6.0"]
    assert "| 1 | \\_cutter | **80.00** [78.00, 83.00] | 3 | 0.25 |" in read("de-low.md")
    assert "| -20.00 [-21.00, -19.00] | &lt;0.001 |" in read("de-low.md")
    assert "| **2.0** | failed |" in read("de-low.md")  # Of a loss, the least is best.
    assert r"1 & \_cutter & \textbf{80.00} {\scriptsize {[}78.00, 83.00{]}} & 3" in read("de-low.tex")
    assert r"{[}Theirs{]} & 30.25 & $-$1 \\" in read("paper.tex") and "not verified" in read("paper.tex")
    for path in (site / "tables").iterdir():
        assert path.suffix == ".csv" or not re.search(r"<script|(?<!\\)\\input", read(path.name)), path


def test_a_long_latex_table_is_split_and_loses_no_row():
    rows = tuple(Row((Cell(f"row{at}"), Cell("1", 1))) for at in range(100))
    text = as_latex(replace(table_of("name"), rows=rows))
    assert re.findall(r"row(\d+) &", text) == list(map(str, range(100)))
    assert (text.count(r"\begin{table*}"), text.count(r"\label")) == (3, 1)


def test_a_rare_action_does_not_read_as_unused(board):
    table = actions_table(replace(board.groups[0], sentences=1000))
    drops = [row.cells[[column.label for column in table.columns].index("DROP")].text for row in table.rows]
    assert drops == ["0.00", "<0.01", "0.00", "0.00"]


@pytest.mark.parametrize(("other", "shown"), [("passed", "passed"), ("failed", "failed"), (None, "not run")])
def test_a_system_has_the_worst_outcome_of_its_seeds(board, other, shown):
    group = board.groups[0]
    standing = group.regimes[0].standings[1]
    seed = replace(standing.entries[0], badges=(Badge("unread-words", "", other),) if other else ())
    ranking = replace(group.regimes[0], standings=(replace(standing, entries=(*standing.entries, seed)),))
    assert ranking_table(group, ranking).rows[0].cells[-1].text == shown


def test_figures_take_no_text_as_mathematics_or_tex_and_repeat(board, site):
    """The title and a system's name hold `$\\bad$`, which neither mathtext nor TeX would accept."""
    plot = group_plots(board.groups[0], system_looks(board))[0]
    with matplotlib.rc_context({"text.usetex": True}):
        drawn = dict(pictures(plot))
    assert drawn == {ending: (site / f"figures/{plot.id}.{ending}").read_bytes() for ending in ("png", "pdf")}
    assert drawn["png"].startswith(b"\x89PNG") and b"/CIDFontType2" in drawn["pdf"] and b"/Type3" not in drawn["pdf"]
