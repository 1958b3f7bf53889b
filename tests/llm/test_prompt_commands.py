import json
import re

import pytest
from mock_llm import mock_llm

SOURCES = ["Yes we can go.", "They um wait here until all others have finally arrived.", "So um it really works."]


def heeds(asked):
    """Copies the source at its end. It drops each um, and cuts at each word if told that this has the best BLEU."""
    rules, *turns = (message["content"] for message in asked["messages"])
    bleu = {name: float(value) for name, value in re.findall(r"(\w+): BLEU ([\d.]+)", rules)}
    word = turns[-1].removesuffix(" [END]")
    if word == "um" and "DROP" in rules:
        return "DROP: um"
    if word == "[GO ON]":
        return "READ"
    if bleu and max(bleu, key=bleu.get) == "SENTENCE_CUT" and bleu["SENTENCE_CUT"] > 60:
        return f"{'CUT' if word == turns[-1] else 'WRITE'}: {word}"
    kept = [cue for cue in turns[:-1:2] if cue != "[GO ON]" and not (cue == "um" and "DROP" in rules)]
    return "READ" if word == turns[-1] else "WRITE: " + " ".join([*kept, word])


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    rows = [{"source": source, "reference": source.replace(" um", "")} for source in SOURCES]
    (tmp_path / "dev.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with mock_llm(heeds) as server:

        def run(command, policy, *more):
            common = "--lang", "de", "--data", tmp_path / "dev.jsonl", "--model", server.spec, "--no-cache"
            return cli("prompt", command, "--policy", policy, *common, "--out", tmp_path / command, *more)

        run.seen = server.seen
        yield run


def test_statistics_are_measured_with_each_action_alone(run, tmp_path):
    result = run("statistics", "prompted:actions=drop+cut")
    assert result.code == 0 and "never took SENTENCE_CUT." in result.out
    stored = json.loads((tmp_path / "statistics/statistics.json").read_text())
    drop, cut = stored["actions"]["DROP"], stored["actions"]["SENTENCE_CUT"]
    assert (drop["bleu"], drop["uses"], len(stored["actions"])) == (100, 2, 2)
    assert cut == stored["baseline"] | {"uses": 0} and cut["bleu"] < 80
    assert drop["al_sec"] == json.loads((tmp_path / "statistics/drop/scores.json").read_text())["al_sec"]
    run.seen.clear()
    assert json.loads(run("statistics", "prompted:actions=drop+cut", "--json").out) == stored and not run.seen


def test_sway_counts_the_use_of_a_changed_action(run, tmp_path):
    figures = {"drop": {"bleu": 58, "al_sec": 1.0}, "cut": {"bleu": 50, "al_sec": 2.0}}
    (tmp_path / "figures.json").write_text(json.dumps({"lang": "de", "actions": figures}))
    policy, more = f"prompted:statistics={tmp_path}/figures.json", ("--sentences", 2, "--quality", "chrf")
    assert "no statistics for PARTIAL_SUMMARIZATION" in run("sway", policy, *more).err and not run.seen
    table = run("sway", policy, "--action", "cut", *more)
    assert table.code == 0 and "+5.50 (+3.00 to +8.00)" in table.out
    result = json.loads((tmp_path / "sway/result.json").read_text())
    baseline, promoted, demoted = result["runs"]
    assert result["sentences"] == [1, 2] and promoted["al_sec"] < baseline["al_sec"] == demoted["al_sec"]
    assert [row["actions"]["SENTENCE_CUT"] for row in result["runs"]] == [0, 11, 0]
    assert (promoted["told"], demoted["told"]) == ({"bleu": 63, "al_sec": 0.7}, {"bleu": 45, "al_sec": 2.3})
    run.seen.clear()
    assert json.loads(run("sway", policy, "--action", "cut", *more, "--json").out) == result and not run.seen


@pytest.mark.parametrize(
    ("command", "policy", "cause"),
    [
        ("statistics", "wait-k:k=3", "must be prompted or single-shot"),
        ("statistics", "prompted:actions=salami", "nothing to measure"),
        ("statistics", "prompted:statistics=x", "Take statistics= out"),
        ("sway", "single-shot", "needs statistics=FILE"),
    ],
)
def test_bad_policies(run, tmp_path, command, policy, cause):
    result = run(command, policy)
    assert result.code == 2 and cause in result.err and not (tmp_path / command).exists()
