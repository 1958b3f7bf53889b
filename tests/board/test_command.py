import json
import re
import shlex
from pathlib import Path

import pytest

from simgym import SimgymError
from simgym.evaluation import player
from simgym.evaluation.board import regeneration
from simgym.evaluation.board.naming import Ids
from simgym.evaluation.board.published import read_published

ROOT = Path(__file__).parents[2]
PUBLISHED = """
[[table]]
title = "Table 1"
source = "Somebody 2025"
[table.rows]
"Theirs" = { BLEU = 30, AL = 2.5 }
"Their baseline" = { BLEU = 28.5, TER = 50 }
"""


def holds(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_the_command_writes_a_board_and_names_what_it_refuses(bench, tmp_path, cli):
    bench.copy(tmp_path / "runs/good")
    scores = bench.copy(tmp_path / "runs/bad") / "scores.json"
    scores.write_text(json.dumps(json.loads(scores.read_text()) | {"bleu": 99.0}))
    (papers := tmp_path / "papers.toml").write_text(PUBLISHED)
    out = tmp_path / "board"
    result = cli("leaderboard", tmp_path / "runs", "--out", out, "--published", papers, "--json", *bench.arguments)
    assert result.code == 1 and "refused runs/bad: Edited scores: bleu is 99.0" in result.err
    board = json.loads(result.out)
    assert board == json.loads((out / "board.json").read_text()) and holds(out, "Anna")
    assert [entry["name"] for entry in board["groups"][0]["entries"]] == ["wait-k k=2"]
    assert board["published"][0]["columns"] == ["BLEU", "AL", "TER"]

    result = cli("leaderboard", tmp_path / "runs/good", "--out", out, "--no-episodes", *bench.arguments)
    assert result.code == 0 and "wait-k" in result.out and "Accepted: 1. Refused: 0." in result.out
    assert (out / "index.html").exists() and not holds(out, "Anna") and not holds(out, str(tmp_path.parent))

    kept = (out / "board.json").read_bytes()
    result = cli("leaderboard", tmp_path / "runs/bad", "--out", out, *bench.arguments)
    assert result.code == 2 and "No entry was accepted" in result.err and (out / "board.json").read_bytes() == kept


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent", "--out", "board"], "no folder absent"),
        (["taken", "--out", "board"], "simgym import"),
        (["run", "--out", "taken"], "not that of a simgym leaderboard"),
        (["run", "--out", "taken/board.json/inner"], "Not a directory"),
        (["run", "--out", "board", "--regimes", "2-4"], "--regimes takes seconds"),
        (["run", "--out", "board", "--published", "taken/board.json"], "not valid TOML"),
    ],
)
def test_bad_input_gets_one_message(bench, tmp_path, cli, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    bench.copy("run")
    Path("taken").mkdir()
    Path("taken/board.json").write_text("mine")
    result = cli("leaderboard", *arguments, *bench.arguments)
    assert (result.code, result.out) == (2, "") and words in result.err and len(result.err.splitlines()) == 1
    assert not Path("board").exists() and Path("taken/board.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('source = "Somebody 2025"', "", "source"), ("= 30", '= "30,5"', "Theirs.BLEU"), ("= 30", "= nan", "finite")],
)
def test_a_published_table_needs_its_source_and_numbers(tmp_path, old, new, words):
    (papers := tmp_path / "papers.toml").write_text(PUBLISHED.replace(old, new))
    with pytest.raises(SimgymError, match=rf"papers\.toml.*{words}"):
        read_published(papers, Ids())


def test_the_guide_takes_a_new_policy_to_the_board(tmp_path, cli, monkeypatch, translator):
    """The commands of docs/leaderboard.md, on one sentence and with chrF."""
    guide = (ROOT / "docs/leaderboard.md").read_text()
    monkeypatch.chdir(tmp_path)
    for module in (player, regeneration):
        monkeypatch.setattr(module, "load_translator", lambda *_, **__: translator)
    Path("mine.py").write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    commands = re.search(r"```bash\n(.*?)```", guide, re.DOTALL)[1].splitlines()
    for command in commands:
        limit = [] if "leaderboard" in command else ["--limit", 1]
        result = cli(*shlex.split(command)[1:], "--quality", "chrf", *limit)
        assert result.code == 0, result.err
    (group,) = json.loads(Path("board/board.json").read_text())["groups"]
    mine = [entry for entry in group["entries"] if entry["system"] == "mine.py:Careful"]
    assert len(commands) == 3 and group["track"] == "fixed" and len(mine) > 1
    assert all(badge["state"] == "passed" for entry in mine for badge in entry["badges"])
