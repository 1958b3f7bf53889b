import json
import shutil
from pathlib import Path

import pytest
from board.conftest import bench  # noqa: F401

from simgym.evaluation.board.naming import Ids
from simgym.evaluation.board.published import read_published
from simgym.evaluation.board.submission import without_folders
from simgym.evaluation.suites.file import read_suite
from simgym.evaluation.suites.plan import plans_of

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SUITE = """
title = "Lamps"
data = "{here}/lamps.jsonl"
languages = "en-de"
model = "{here}/parts.py:Copier"
quality = "chrf"
unread_sentences = 1

[inputs]
ks = "3|1"

[[row]]
name = "Patient"
policy = "offline"

[[row]]
name = "Wait"
policy = "wait-k:k={ks}"
actions = "read,write"
"""
STEP = "prepare = 'simgym eval --policy eager --data {data} --quality chrf --out {made}/tried'\n"


@pytest.fixture
def suite(cli, bench, tmp_path, monkeypatch):  # noqa: F811
    """Writes a suite in a folder with a space in its name, and runs it from another."""
    (folder := tmp_path / "my suites").mkdir()
    shutil.copy(bench.parts, folder), shutil.copy(bench.data, folder)
    monkeypatch.chdir(tmp_path)
    for module in ("site", "suites.results"):
        monkeypatch.setattr(f"simgym.evaluation.{module}.pictures", lambda _plot: ())

    def run(*arguments, text=SUITE):
        (folder / "lamps.toml").write_text(text)
        return cli("suite", "my suites/lamps.toml", "--out", "out", "--device", "cpu", *arguments)

    return run


def board():
    return json.loads(Path("out/board/board.json").read_text())


def test_rows_come_in_the_files_order_with_the_scores_of_their_runs(suite):
    done = suite("--json")
    result = json.loads(done.out)
    assert (done.code, result["overridden"], result["notes"]) == (0, {}, [])
    assert [(one["row"], one["setting"]) for one in result["runs"]] == [
        ("Patient", ""),
        ("Wait", "k=3"),
        ("Wait", "k=1"),
    ]
    for one in result["runs"]:
        own = json.loads(Path(one["folder"], "scores.json").read_text())
        assert (one["scores"]["chrf"], one["scores"]["lag_s"]) == pytest.approx((own["chrf"], own["lag_s"]))
        assert (own["signature"]["actions"] == "READ,WRITE") == (one["row"] == "Wait")
    lines = Path("out/results/en-de.csv").read_text().splitlines()
    assert [line.split(",")[:2] for line in lines[1:]] == [["Patient", ""], ["Wait", "k=3"], ["Wait", "k=1"]]
    (group,) = board()["groups"]
    assert {badge["state"] for entry in group["entries"] for badge in entry["badges"]} == {"passed"}
    assert "out/en-de" not in Path("out/board/board.json").read_text()


def test_overrides_and_skipped_rows_are_named_wherever_results_go(suite):
    done = suite("--limit", 3, "--set", "ks=2", "--quality", "chrf", "--languages", "EN-DE", "--skip", "pat*")
    for text in (done.out, Path("out/results/en-de.md").read_text(), " ".join(board()["groups"][0]["notes"])):
        assert "Overridden: limit, ks." in text
        assert "not run: Patient." in text
    assert [entry["name"] for entry in board()["groups"][0]["entries"]] == ["Wait"]


def test_a_stopped_suite_resumes_and_its_board_holds_only_its_present_rows(suite):
    broken = SUITE + '[[row]]\nname = "Later"\npolicy = "{made}/absent"\n'
    stopped = suite("--limit", 2, text=broken)
    assert stopped.code == 2
    assert "row 'Later' of en-de" in stopped.err
    done = suite("--limit", 2, "--set", "ks=1|2")
    assert "Resuming wait-k:k=1: 2 of 2" in done.err
    assert "Resuming wait-k:k=2" not in done.err
    assert {entry["name"] for entry in board()["groups"][0]["entries"]} == {"Patient", "Wait k=1", "Wait k=2"}
    assert "holds a different run" in suite("--limit", 3).err
    assert suite("--limit", 3, "--overwrite").code == 0


def test_a_step_gets_the_suites_settings_and_runs_once_and_only_for_rows_that_run(suite):
    text = SUITE + STEP + '[[row]]\nname = "Again"\npolicy = "eager"\n' + STEP
    assert "steps were not run" in suite("--limit", 2, "--no-prepare", text=text).out
    assert suite("--limit", 2, "--skip", "wait", "--skip", "again", text=text).code == 0
    assert not Path("out/en-de/made").exists()
    assert suite("--limit", 2, text=text).err.count("en-de: simgym eval") == 1
    stored = json.loads(Path("out/en-de/made/tried/run.json").read_text())
    assert (stored["signature"]["translator"], stored["settings"]["sentences"]) == ("copier", 2)


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        (SUITE.replace("quality", "qualty"), [], "'quality'"),
        (SUITE.replace('"chrf"', '"chrff"'), [], "'chrf'"),
        (SUITE + "polcy = 'x'", [], "row 2"),
        (SUITE.replace("wait-k:", "wait:"), [], "row 'Wait'"),
        (SUITE.replace("{ks}", "{kss}"), [], "'ks'"),
        (SUITE.replace("Patient", "wait!"), [], "names that differ"),
        (SUITE.replace('"en-de"', '"de"'), [], "pairs such as en-de"),
        (SUITE.replace("ks =", "lang = 'x'\nks ="), [], "cannot be called 'lang'"),
        (SUITE + "languages = 'en-fr'", [], "not among the suite's"),
        (SUITE + "clock = 'sundial'", [], "sundial"),
        (SUITE + "prepare = 'make data'", [], "a step is a simgym command"),
        (SUITE + "prepare = 'simgym train'", [], "Choose from: ppo"),
        (SUITE + "prepare = 'simgym train ppo --outt x'", [], "No such option"),
        (SUITE + "prepare = 'simgym eval \"x'", [], "No closing quotation"),
        ("published = 'none.toml'" + SUITE, [], "none.toml"),
        ("regimes = [4, 2]" + SUITE, [], "rising"),
        (SUITE, ["--data", "none.jsonl"], "none.jsonl"),
        (SUITE, ["--set", "k=1"], "'ks'"),
        (SUITE, ["--skip", "Wiat"], "Wait"),
        (SUITE, ["--skip", "*"], "no row is left"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_mistake_is_named_before_any_work(suite, text, arguments, cause):
    done = suite(*arguments, text=text)
    assert (done.code, done.out) == (2, "")
    assert "lamps.toml" in done.err
    assert cause in done.err
    assert not Path("out").exists()


def test_a_translation_of_other_sentences_is_not_replayed(suite):
    done = suite("--limit", 2, text=SUITE + '[[row]]\nname = "Theirs"\npolicy = "eager"\nreplay = "sample"\n')
    assert done.code == 2
    assert "must hold the sentences of" in done.err


@pytest.mark.parametrize("file", sorted(BENCHMARKS.glob("suites/*.toml")), ids=lambda file: file.stem)
def test_shipped_suites_have_the_same_rows_for_each_pair_and_name_files_that_exist(file):
    plans = plans_of(read_suite(file), Path("out"))
    if file.stem != "first-board":
        assert len({tuple(sweep.name for sweep in plan.sweeps) for plan in plans}) == 1 < len(plans)
    steps = [step for plan in plans for step in plan.all_steps]
    assert all(Path(word).is_file() for step in steps for word in step if word.endswith(".toml"))
    assert all(read_published(path, Ids()) for path in plans[0].published)


def test_a_board_shows_no_private_folder_and_keeps_two_of_them_apart():
    one, other = (without_folders(f"prompted:examples=/home/{name}/refs/a.jsonl,k=2") for name in ("ann", "bob"))
    assert one != other
    assert "home" not in one
    assert one.endswith("/a.jsonl,k=2")
    assert without_folders(spec := "psfuture:lm=distilbert/distilgpt2,k=2") == spec
