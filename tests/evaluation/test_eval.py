import json
import re
import shutil
from pathlib import Path

import pytest

from simgym.core.errors import SimgymError
from simgym.core.trace_file import read_traces
from simgym.data import load_corpus
from simgym.envs.rollout import run_policy
from simgym.evaluation import player, scoring
from simgym.evaluation.runner import evaluate
from simgym.evaluation.sweep import expand, folder_name
from simgym.policies import load_policy
from simgym.translators import load_translator

SMALL = ("--data", "sample:test", "--lang", "de", "--limit", 4, "--quality", "chrf")


@pytest.fixture(scope="module")
def translator():
    return load_translator(lang="de")


@pytest.fixture
def loads(monkeypatch, translator):
    """The arguments of each load of the translator. One real model serves them all."""
    calls = []
    monkeypatch.setattr(player, "load_translator", lambda spec, **rest: calls.append(rest) or translator)
    return calls


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def assert_refused(result, *words):
    assert (result.code, result.out) == (2, ""), result.err
    assert len(result.err.strip().splitlines()) == 1 and all(word in result.err for word in words), result.err


def test_eval_writes_the_traces_of_a_plain_rollout_and_their_scores(cli, tmp_path, translator):
    arguments = ("--data", "sample:test", "--lang", "de", "--limit", 4, "--reward", "linear", "--batch-size", 3)
    result = cli("eval", "--policy", "wait-k:k=3", *arguments, "--out", tmp_path, "--json")
    scores = json.loads(result.out)
    assert result.code == 0 and "4/4" in result.err
    assert set(contents(tmp_path)) == {"run.json", "traces.jsonl", "scores.json"}
    corpus = load_corpus("sample:test", lang="de", limit=4)
    assert read_traces(tmp_path / "traces.jsonl") == run_policy(load_policy("wait-k:k=3"), corpus, translator)
    assert scores == json.loads((tmp_path / "scores.json").read_text())
    assert scores["quality"] == scores["bertscore"] and scores["reward_parts"]
    signature = scores["signature"]
    assert (signature["env"], signature["policy"]) == ("simgym/SiMT-v0", "wait-k:k=3")
    assert (signature["translator"], signature["data"]) == (translator.signature, corpus.fingerprint)
    assert "DROP" in signature["actions"] and "linear" in signature["reward"]
    assert json.loads((tmp_path / "run.json").read_text())["command"][:2] == ["simgym", "eval"]
    assert json.loads(cli("score", tmp_path, "--reward", "linear", "--json").out) == scores


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--lang", "klingonese"), ["Unknown language", "klingonese"]),
        (("--lang", "zh"), ["no translator for en-zh", "--translator"]),
        (("--policy", "wait-j"), ["Unknown policy", "Did you mean 'wait-k'"]),
        (("--policy", "wait-k:j=3"), ["Unknown option", "'j'"]),
        (("--policy", "wait-k:k=0"), ["'k'", "'0'"]),
        (("--policy", "absent.py:Policy"), ["absent.py"]),
        (("--quality", "bertscore", "--quality", "comett"), ["Unknown scorer", "Did you mean 'comet'"]),
        (("--reward", "defualt"), ["Unknown reward", "Did you mean 'default'"]),
        (("--clock", "sundial"), ["Unknown clock"]),
        (("--device", "tpu"), ["Unknown device"]),
        (("--preset", "light"), ["Unknown preset"]),
        (("--data", "empty.jsonl"), ["empty.jsonl", "empty"]),
        (("--data", "uneven"), ["uneven.en", "uneven.de"]),
        (("--out", "empty.jsonl/run"), ["empty.jsonl", "not a folder"]),
        (("--out", "taken"), ["scores.json", "--overwrite"]),
    ],
)
def test_bad_input_gets_one_message_before_any_model_loads(cli, tmp_path, monkeypatch, loads, arguments, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scoring, "load_scorer", lambda *_, **__: pytest.fail("a scorer was loaded"))
    Path("empty.jsonl").touch()
    Path("uneven.en").write_text("One.\nTwo.\n")
    Path("uneven.de").write_text("Eins.\n")
    Path("taken").mkdir()
    Path("taken/scores.json").write_text("mine")
    assert_refused(cli("eval", "--policy", "offline", "--lang", "de", "--out", "run", *arguments), *words)
    assert not loads and not Path("run").exists() and Path("taken/scores.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("has_gpu", "arguments", "size"),
    [(False, (), 128), (True, (), 512), (True, ("--device", "cpu"), 128), (True, ("--batch-size", 2), 2)],
)
@pytest.mark.parametrize("command", ["eval", "sweep"])
def test_the_batch_size_goes_by_the_device(cli, tmp_path, monkeypatch, loads, command, has_gpu, arguments, size):
    sizes, rollout = [], player.rollout
    monkeypatch.setattr("torch.cuda.is_available", lambda: has_gpu)
    monkeypatch.setattr(player, "rollout", lambda *a, **k: sizes.append(k["batch_size"]) or rollout(*a, **k))
    assert cli(command, "--policy", "offline", *SMALL, "--out", tmp_path, *arguments).code == 0
    (described,) = tmp_path.rglob("run.json")
    assert sizes == [size] == [json.loads(described.read_text())["settings"]["batch_size"]]


def test_an_unknown_flag_is_refused(cli):
    result = cli("eval", "--policy", "offline", "--lang", "de", "--limt", 3)
    assert result.code == 2 and "limt" in result.err and "Traceback" not in result.err


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("nobody/no-such-model", ["nobody/no-such-model", "--translator"]),
        ("./no-such-folder", ["no-such-folder", "--translator"]),
        ("google-t5/t5-small:precission=fp32", ["Did you mean 'precision'"]),
    ],
)
def test_a_model_that_cannot_load_is_named_and_costs_no_old_run(cli, tmp_path, monkeypatch, model, words):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (tmp_path / "scores.json").write_text("old")
    assert_refused(
        cli("eval", "--policy", "offline", *SMALL, "--model", model, "--out", tmp_path, "--overwrite"), *words
    )
    assert contents(tmp_path) == {"scores.json": b"old"}


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (("--policy", "wait-k:k=4"), "policy"),
        (("--limit", 3), "data"),
        (("--clock", "paper"), "clock"),
        (("--model", "google-t5/t5-small:precision=fp32"), "translator"),
        (("--quality", "bleu"), "simgym score"),
        (("--reward", "linear"), "reward"),
    ],
)
def test_a_different_run_is_replaced_only_when_asked(cli, tmp_path, loads, change, word):
    command = ("eval", "--policy", "wait-k:k=3", *SMALL, "--out", tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert cli(*command).code == 0
    before = contents(tmp_path)
    assert_refused(cli(*command, *change), "different run", word)
    assert contents(tmp_path) == before and len(loads) == 1
    result = cli(*command, *change, "--overwrite")
    assert result.code == 0 and "Resuming" not in result.err
    assert contents(tmp_path)["run.json"] != before["run.json"] and contents(tmp_path)["notes.txt"] == b"mine"


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_a_training_run_is_never_replaced(cli, tmp_path, loads, flags):
    (tmp_path / "run.json").write_text('{"kind": "ppo", "format": 1}')
    before = contents(tmp_path)
    result = cli("eval", "--policy", "offline", *SMALL, "--out", tmp_path, *flags)
    assert_refused(result, "ppo", "--out")
    assert contents(tmp_path) == before and "--overwrite" not in result.err


def test_another_revision_of_the_model_is_a_different_run(tmp_path, loads, translator, monkeypatch):
    evaluate("offline", "sample:test", lang="de", limit=1, quality="chrf", out=tmp_path)
    monkeypatch.setattr(translator, "signature", "google-t5/t5-small@newer")
    with pytest.raises(SimgymError, match=r"different run.*@newer"):
        evaluate("offline", "sample:test", lang="de", limit=1, quality="chrf", out=tmp_path)


def test_a_policy_object_resumes_only_with_a_signature(tmp_path, translator):
    def reads(turns):
        return [0] * len(turns.views)

    settings = {"lang": "de", "limit": 2, "quality": "chrf", "translator": translator, "out": tmp_path}
    evaluate(reads, "sample:test", **settings)
    with pytest.raises(SimgymError, match="signature"):
        evaluate(reads, "sample:test", **settings)
    reads.signature = "reads@1"
    evaluate(reads, "sample:test", overwrite=True, **settings)
    assert evaluate(reads, "sample:test", **settings).resumed == 2


def test_a_policys_own_signature_counts_when_it_is_named_by_a_spec(tmp_path, loads):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\n"
        "class Policy:\n"
        "    def __init__(self, weights):\n"
        "        self.signature = Path(weights).read_text()\n"
        "    def __call__(self, turns):\n"
        "        return [0] * len(turns.views)\n"
    )
    spec = f"{tmp_path}/mine.py:Policy:weights={tmp_path}/weights"
    settings = {"lang": "de", "limit": 1, "quality": "chrf", "out": tmp_path / "run"}
    (tmp_path / "weights").write_text("epoch-1")
    evaluate(spec, "sample:test", **settings)
    assert evaluate(spec, "sample:test", **settings).resumed == 1
    (tmp_path / "weights").write_text("epoch-2")
    with pytest.raises(SimgymError, match=r"different run.*epoch-2"):
        evaluate(spec, "sample:test", **settings)


def test_a_run_that_finished_nothing_is_not_in_the_way(tmp_path, loads):
    settings = {"lang": "de", "limit": 1, "quality": "chrf", "out": tmp_path}
    with pytest.raises(SimgymError):
        evaluate(lambda turns: [99], "sample:test", **settings)
    assert evaluate("offline", "sample:test", **settings).scores["sentences"] == 1


def test_what_a_policy_prints_stays_out_of_the_json(cli, tmp_path, loads):
    (tmp_path / "loud.py").write_text("def policy(turns):\n    print('hello')\n    return [0] * len(turns.views)")
    result = cli("eval", "--policy", f"{tmp_path}/loud.py:policy", *SMALL, "--json")
    assert json.loads(result.out)["sentences"] == 4 and "hello" in result.err


def test_a_failing_scorer_loses_no_sentence(tmp_path, loads):
    settings = {"lang": "de", "limit": 2, "out": tmp_path}
    with pytest.raises(SimgymError, match="ZeroDivisionError"):
        evaluate("offline", "sample:test", quality=lambda *texts: 1 / 0, **settings)
    assert not (tmp_path / "scores.json").exists()
    assert evaluate("offline", "sample:test", quality="chrf", **settings).resumed == 2


def test_without_references_there_is_latency_only(cli, tmp_path, loads):
    (tmp_path / "plain.jsonl").write_text('{"source": "The talk starts now."}\n')
    command = ("eval", "--policy", "wait-k", "--data", tmp_path / "plain.jsonl", "--lang", "de", "--json")
    assert_refused(cli(*command, "--quality", "chrf"), "needs references")
    scores = json.loads(cli(*command).out)
    assert scores["quality"] is None and scores["bleu"] is None and scores["lag_s"] > 0
    assert any("bertscore" in note for note in scores["notes"])


def test_a_sweep_loads_one_model_and_equals_single_runs(cli, tmp_path, loads):
    command = ("sweep", "--policy", "wait-k:k=2..4..2", "--policy", "offline", *SMALL, "--out", tmp_path)
    runs = json.loads(cli(*command, "--json").out)["runs"]
    assert len(loads) == 1
    assert [run["policy"] for run in runs] == ["wait-k:k=2", "wait-k:k=4", "offline"]
    table = cli(*command)
    assert table.err.count("4 of 4 sentences are done") == 3
    for run in runs:
        spec, folder = run.pop("policy"), Path(run.pop("folder"))
        assert run == json.loads((folder / "scores.json").read_text())
        assert run == evaluate(spec, "sample:test", lang="de", limit=4, quality="chrf").scores
        assert re.search(rf"{spec} +{run['bleu']:.2f} .* {run['lag_s']:.3f}", table.out)


def test_a_sweep_checks_its_last_policy_before_running_its_first(cli, tmp_path, loads):
    assert_refused(cli("sweep", "--policy", "offline", "--policy", "wait-j", *SMALL, "--out", tmp_path), "wait-j")
    assert not loads and not contents(tmp_path)


def test_timed_runs_reuse_no_remembered_answer(cli, loads):
    result = cli("sweep", "--policy", "wait-k:k=3|4", *SMALL, "--clock", "causal:computation_aware=true", "--json")
    assert [call["cache"] for call in loads] == [False, False]
    assert all(run["seconds_with_compute"] for run in json.loads(result.out)["runs"])


def test_a_timed_run_refuses_a_translator_that_is_loaded_already(translator):
    with pytest.raises(SimgymError, match="as a spec"):
        evaluate("offline", lang="de", limit=1, translator=translator, clock="causal:computation_aware=true")


@pytest.mark.parametrize(
    ("spec", "specs"),
    [
        ("wait-k:k=9..11", ["wait-k:k=9", "wait-k:k=10", "wait-k:k=11"]),
        ("p:t=0.1..0.3..0.1", ["p:t=0.1", "p:t=0.2", "p:t=0.3"]),
        ("p:a=x|y,k=1..2", ["p:a=x,k=1", "p:a=y,k=1", "p:a=x,k=2", "p:a=y,k=2"]),
        ("../runs/1..2", ["../runs/1..2"]),
    ],
)
def test_ranges(spec, specs):
    assert expand(spec) == specs


@pytest.mark.parametrize("spec", ["p:k=5..1", "p:k=1..5..0", "p:t=0.1..0.5", "p:k=1..99999999999", "p:a=1..99,b=1..99"])
def test_bad_ranges(spec):
    with pytest.raises(SimgymError, match=re.escape(spec)):
        expand(spec)


def test_each_policy_gets_a_folder_of_its_own():
    specs = ["wait-k:k=3", "a/b", "a_b", "a:b", "A:b", "..", "../a/b", "x" * 300]
    names = [folder_name(spec) for spec in specs]
    assert len({name.lower() for name in names}) == len(specs)
    assert all(re.fullmatch(r"[\w][\w=,.-]{0,99}", name) for name in names)


def test_cache_commands(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMGYM_HOME", str(tmp_path))
    (tmp_path / "corpus.txt").write_text("downloaded")
    assert json.loads(cli("cache", "info", "--json").out)["entries"] == 0
    assert cli("cache", "warm", "--policy", "wait-k:k=3", *SMALL, "--limit", 1).code == 0
    assert "t5-small" in cli("cache", "info").out
    fresh = load_translator(lang="de")
    evaluate("wait-k:k=3", "sample:test", lang="de", limit=1, quality="chrf", translator=fresh)
    assert fresh.memo.disk_hits and not fresh.memo.misses
    assert_refused(cli("cache", "clear", "--only", "marian"), "marian")
    assert cli("cache", "clear", "--only", "next_words").code == 0
    assert "next_words" not in cli("cache", "info").out
    cli("cache", "clear")
    assert contents(tmp_path) == {"corpus.txt": b"downloaded"}
    shutil.copy(__file__, tmp_path / "cache-v1.sqlite")
    assert_refused(cli("cache", "info"), "simgym cache clear")
