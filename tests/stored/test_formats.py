"""Files that an earlier simgym wrote still open. Never write them anew: a new format gets a folder beside `format-1`.

`ppo` is a short training on `corpus.jsonl`, and `run` is an evaluation of its policy. The corpus is model-written.
"""

import json
import shutil
from pathlib import Path

import pytest
import sacrebleu
from stored_episodes import STORED, Glosser

from simgym import SimgymError, __version__, evaluate, load_corpus, load_policy, read_traces, write_traces
from simgym.envs.rollout import run_policy
from simgym.runtime.settings import read_toml
from simgym.training.ppo import train_ppo
from simgym.training.ppo_settings import PPOSettings


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    """A run resumes only under the releases that began it, so the copies name those of today."""
    monkeypatch.chdir(shutil.copytree(STORED / "format-1", tmp_path / "copies"))
    for path in Path().glob("*/run.json"):
        text = path.read_text().replace("version:2.6.0", f"version:{sacrebleu.__version__}")
        path.write_text(text.replace('"0.1.0"', f'"{__version__}"'))


def stored(name):
    return json.loads((STORED / "format-1" / name).read_bytes())


def test_a_corpus_keeps_its_sentences_and_its_fingerprint():
    corpus = load_corpus("corpus.jsonl", lang="de")
    assert list(corpus) == [trace.sentence for trace in read_traces("run/traces.jsonl")]
    assert corpus.fingerprint == stored("run/run.json")["signature"]["data"]


def test_traces_replay_and_are_written_back_alike():
    write_traces("again.jsonl", traces := read_traces("run/traces.jsonl"))
    assert read_traces("again.jsonl") == traces and len(traces) == 4 and all(trace.finished for trace in traces)


def test_a_run_scores_as_it_did(cli):
    found, then = json.loads(cli("score", "run", "--reward", "default", "--json").out), stored("run/scores.json")
    numbers = {name: value for name, value in then.items() if isinstance(value, int | float)}
    assert {"bleu", "chrf", "lag_s", "al", "reward"} <= numbers.keys()
    assert {name: found[name] for name in numbers} == pytest.approx(numbers)


def test_a_run_is_recognised_and_not_played_again():
    arguments = {"lang": "de", "translator": Glosser(), "quality": "chrf", "reward": "default", "out": "run"}
    with pytest.raises(SimgymError, match="different run: its policy"):
        evaluate("offline", "corpus.jsonl", **arguments)
    assert evaluate("ppo", "corpus.jsonl", **arguments).resumed == 4


def test_a_run_of_a_later_format_is_refused(cli):
    Path("run/run.json").write_text(json.dumps(stored("run/run.json") | {"format": 2}))
    refused = cli("score", "run")
    assert refused.code == 2 and "run.json has format 2" in refused.err


def test_a_policy_plays_as_it_did():
    traces = run_policy(load_policy("ppo"), load_corpus("corpus.jsonl", lang="de"), Glosser())
    assert traces == read_traces("run/traces.jsonl")


def test_a_training_run_resumes():
    recipe, then = read_toml("ppo/settings.toml"), stored("ppo/result.json")
    result = train_ppo(PPOSettings(**recipe | {"steps": 2 * recipe["steps"]}), "ppo", translator=Glosser())
    assert result["validations"][:-1] == then["validations"] and result["steps"] == 2 * then["steps"]
