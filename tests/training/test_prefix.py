import json
import math
import shutil
from collections import Counter
from itertools import count

import numpy as np
import pytest
import seq2seq_checkpoints
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from simgym import SimgymError, load_corpus, load_policy, load_translator
from simgym.core.sentence import Sentence
from simgym.core.text import CLOSING_MARKS
from simgym.envs.rollout import run_policy
from simgym.runtime.folders import locked
from simgym.runtime.settings import read_toml
from simgym.training.prefix import trainer
from simgym.training.prefix.examples import batched, multi_path, path_shares, prefix_to_full, tokenise
from simgym.training.prefix.folder import ModelFolder
from simgym.training.prefix.settings import PrefixSettings
from simgym.training.prefix.student import Origin, Student
from simgym.training.prefix.trainer import train_prefix
from simgym.translators import Guess, State

TINY = {"model": "scratch", "vocab_size": 400, "width": 32, "feed_width": 64, "layers": 1, "heads": 2, "device": "cpu"}
SHORT = TINY | {"limit": 20, "steps": 6, "validate_every": 2, "warmup_steps": 2, "batch_tokens": 300}


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    root = tmp_path_factory.mktemp("bases")
    return {
        "t5": seq2seq_checkpoints.t5(root / "t5", {"vocab_size": 2000, "d_model": 32, "d_ff": 64, "num_layers": 2}),
        "marian": seq2seq_checkpoints.marian(root / "zh", "en", "zh", [">>cmn_Hans<<"]),
    }


@pytest.fixture(scope="module", params=[("t5", "de"), ("marian", "zh")])
def unidirectional(request, bases, tmp_path_factory):
    """A student for multi-path training, the translator that its folder gives, and some pairs."""
    kind, lang = request.param
    sentences, folder = load_corpus("sample", lang=lang, limit=6), tmp_path_factory.mktemp("stored")
    student = Student(Origin(str(bases[kind])), PrefixSettings(method="multi-path"), sentences, folder)
    ModelFolder(folder).store_model(student.model, student.tokenizer)
    translator = load_translator(f"{folder}:precision=fp32", lang=lang, device="cpu", cache=False)
    return student, translator, sentences, tokenise(sentences, student.vocabulary, 256)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "run"
    train_prefix(PrefixSettings(**SHORT), out)
    return out


def options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def test_training_sees_the_logits_that_inference_sees(unidirectional):
    student, translator, _, pairs = unidirectional
    random, vocabulary = np.random.default_rng(0), student.vocabulary
    examples = [multi_path(pair, vocabulary, random) for pair in pairs]
    examples += [prefix_to_full(pair, vocabulary, random, ratio=1) for pair in pairs[:2]]
    asked = [(one.source, one.target[:at]) for one in examples for at in range(1, len(one.target))]
    with torch.no_grad():
        assert np.allclose(
            student.logits(examples), translator.engine.start(*zip(*asked, strict=True)).logits, atol=2e-3
        )

    # And those sources are the translator's own, prompt and end token included.
    sources = set()
    with pytest.MonkeyPatch.context() as patch:
        start = translator.engine.start
        patch.setattr(translator.engine, "start", lambda given, rest: sources.update(given) or start(given, rest))
        translator.next_words([State(pair.words[:at], "") for pair in pairs for at in range(1, len(pair.words) + 1)])
    assert {one.source for one in examples} <= sources


class Reciter:
    """Writes a target, piece by piece as `Search` does, and notes how many words were heard for each piece."""

    signature = "reciter"

    def __init__(self, pieces, spaced):
        self.pieces, self.spaced, self.heard = pieces, spaced, {}

    def _done(self, state):
        return next(at for at in count() if "".join(self.pieces[:at]).strip() == state.output)

    def next_words(self, states):
        (state,) = states
        start = end = self._done(state)
        while end < len(self.pieces) and not "".join(self.pieces[start:end]).strip(CLOSING_MARKS + " "):
            end += 1
        while self.spaced and end < len(self.pieces) and not self.pieces[end].startswith(" "):
            end += 1
        text = "".join(self.pieces[start:end]).rstrip(CLOSING_MARKS + " ")
        self.heard |= dict.fromkeys(range(start, len(self.pieces)), len(state.source))
        return [Guess(text if state.output else text.strip(), 1, 0, 0, 0, 1, False, (1.0,))]

    def complete(self, states):
        (state,) = states
        self.heard |= dict.fromkeys(range(start := self._done(state), len(self.pieces)), len(state.source))
        return ["".join(self.pieces[start:])]


def test_multi_path_weighs_each_token_by_the_wait_k_policies_that_choose_it_there(unidirectional):
    student, _, sentences, pairs = unidirectional
    for sentence, pair in zip(sentences[:3], pairs, strict=False):
        pieces, size, played = (
            [student.vocabulary.piece(token) for token in pair.target[1:-1]],
            len(pair.words),
            Counter(),
        )
        for k in range(1, size + 1):
            reciter = Reciter(pieces, student.vocabulary.spaced)
            (trace,) = run_policy(load_policy(f"wait-k:k={k}"), [sentence], reciter)
            assert trace.translation == "".join(pieces).strip()
            played.update((heard, at) for at, heard in reciter.heard.items())
        shares = {
            (heard, at): share for heard in range(1, size + 1) for at, share in enumerate(path_shares(pair, heard))
        }
        # The final full stop is no word, so a policy that is offered it early reads on and asks again.
        assert {key: share for key, share in shares.items() if key[1] < len(pieces) - 1} == pytest.approx(
            {key: paths / size for key, paths in played.items() if key[1] < len(pieces) - 1}
        )

    random, total = np.random.default_rng(0), np.zeros(len(pair.written))
    for _ in range(3000):
        weights = multi_path(pair, student.vocabulary, random).weights
        total[: len(weights)] += weights
    assert total / 3000 == pytest.approx(1, abs=0.06)


def test_prefix_to_full_cuts_whole_words_at_its_ratio_and_keeps_the_target(unidirectional):
    student, _, _, (pair, *_) = unidirectional
    random, size = np.random.default_rng(0), len(pair.words)
    heard = {student.vocabulary.source(pair.words[:at])[0]: at for at in range(1, size + 1)}
    for ratio in (0, 0.6):
        examples = [prefix_to_full(pair, student.vocabulary, random, ratio) for _ in range(3000)]
        assert {one.target for one in examples} == {pair.target}
        shares = np.bincount([heard[one.source] for one in examples])[1:] / 3000
        assert shares == pytest.approx([ratio / size] * (size - 1) + [1 - ratio + ratio / size], abs=0.025)
    batches = batched(examples, 200)
    assert Counter(one for batch in batches for one in batch) == Counter(examples)
    assert all(len(batch) * (max(len(one.source) for one in batch) + len(pair.written)) <= 200 for batch in batches)


def test_unknown_target_tokens_are_not_taught(bases, tmp_path):
    sentences = [Sentence.from_text("We say it.", f"Wir sagen {mark}es nicht", lang="de") for mark in ("", "☃")]
    vocabulary = Student(Origin(str(bases["t5"])), PrefixSettings(), sentences, tmp_path).vocabulary
    plain, marked = tokenise(sentences, vocabulary, 256)
    assert plain == marked
    with pytest.raises(SimgymError, match="cannot write 'zh'"):
        tokenise(load_corpus("sample", lang="zh", limit=5), vocabulary, 256)


def test_a_new_model_learns_to_translate_and_runs_in_eval(cli, tmp_path):
    numbers = dict(zip(["one", "two", "three", "four", "five"], "一二三四五", strict=True))
    rows = {tuple(row) for row in np.random.default_rng(0).choice(list(numbers), (400, 3)).tolist()}
    lines = [f"{' '.join(row)}\t{'，'.join(map(numbers.get, row))}。\n" for row in sorted(rows)]
    for name, part in (("a.tsv", lines[::2]), ("b.tsv", lines[1::2])):
        (tmp_path / name).write_text("".join(part), encoding="utf-8")
    data, out = ["--data", tmp_path / "a.tsv", "--lang", "zh"], tmp_path / "run"
    settings = TINY | {"steps": 200, "learning_rate": 0.005, "warmup_steps": 20, "batch_tokens": 300, "dropout": 0}
    run = cli("train", "prefix", *data, "--data", tmp_path / "b.tsv", "--out", out, "--json", *options(settings))
    result = json.loads(run.out)
    assert sum(result["pairs"].values()) == len(lines)
    assert result["chosen"]["offline_loss"] < 0.1 * result["validations"][0]["offline_loss"]
    scores = json.loads(
        cli("eval", "--policy", "offline", *data, "--translator", out, "--quality", "chrf", "--json").out
    )
    assert scores["chrf"] > 95
    logged = EventAccumulator(str(out / "tensorboard")).Reload()
    assert [event.step for event in logged.Scalars("validation/loss")] == [0, 50, 100, 150, 200]


def test_a_fine_tuned_model_keeps_its_prompt_its_frozen_weights_and_its_outputs_scale(tmp_path):
    base, out = seq2seq_checkpoints.gated_t5(tmp_path / "base", own_head=True), tmp_path / "run"
    pair = {"source_lang": "de", "lang": "en"}
    # In bf16, steps this small are lost in the rounding of the held-back loss.
    small = {"limit": 6, "steps": 2, "learning_rate": 1e-5, "precision": "fp32"}
    settings = PrefixSettings(model=f"{base}:prefix=in English:", **pair, **small)
    assert train_prefix(settings, out)["chosen"]["steps"] == 2
    before, after = load_file(base / "model.safetensors"), load_file(out / "model.safetensors")
    assert {name for name in before if torch.equal(before[name], after[name])} == {"shared.weight", "lm_head.weight"}
    old, new = (
        load_translator(f"{spec}precision=fp32", **pair, cache=False).next_words([State(("Guten", "Tag"), "")])[0]
        for spec in (f"{base}:prefix=in English:,", f"{out}:")
    )
    assert [new.entropy, *new.attention] == pytest.approx([old.entropy, *old.attention], abs=0.005)
    with pytest.raises(SimgymError, match="declares de-en, not en-de"):
        load_translator(out, lang="de")


@pytest.mark.parametrize(
    ("victim", "method", "call"),
    [(trainer._Trainer, "step", 4), (ModelFolder, "store_model", 1), (ModelFolder, "store_model", 4)],
)
def test_a_run_that_is_stopped_resumes_to_the_same_weights(finished, tmp_path, monkeypatch, victim, method, call):
    calls, original = count(1), getattr(victim, method)

    def dying(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        original(*arguments)

    monkeypatch.setattr(victim, method, dying)
    with pytest.raises(KeyboardInterrupt):
        train_prefix(PrefixSettings(**SHORT), tmp_path)
    (scrap := tmp_path / ".checkpoint.safetensors.0f.tmp").touch()
    train_prefix(PrefixSettings(**SHORT), tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == (finished / "model.safetensors").read_bytes()
    assert not scrap.exists()


def test_the_best_checkpoint_is_kept_and_the_signature_follows_it_alone(finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "run")

    def signature():
        return load_translator(out, lang="de", device="cpu").signature

    first = signature()
    assert train_prefix(PrefixSettings(**SHORT | {"steps": 8}), out)["chosen"]["steps"] == 8
    assert (further := signature()) != first
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer._Trainer, "_learning_rate", lambda _: 5.0)
        result = train_prefix(PrefixSettings(**SHORT | {"steps": 10}), out)
    assert (result["steps"], result["chosen"]["steps"], signature()) == (10, 8, further)
    (out / "checkpoint.safetensors").unlink()
    assert signature() == further
    with pytest.raises(SimgymError, match=r"lost its checkpoint\.safetensors"):
        train_prefix(PrefixSettings(**SHORT), out)


def test_nothing_is_overwritten_unasked(cli, finished, bases, tmp_path):
    out, foreign = shutil.copytree(finished, tmp_path / "run"), shutil.copytree(bases["t5"], tmp_path / "t5")
    same = ["--config", out / "settings.toml"]

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = contents()
    for arguments, cause in [
        ([*same, "--out", out, "--seed", 1], "its seed is 0, not 1"),
        ([*same, "--out", out, "--limit", 19], "its data is"),
        ([*same, "--out", foreign], "holds a config.json of no known"),
        (["--model", foreign, "--out", foreign, "--overwrite"], "the folder of the model to start from"),
        (["--model", foreign, "--lang", "zh", "--out", out, "--overwrite"], "declares en-de, not en-zh"),
        ([*same, "--out", out, "--overwrite", "--set", "vocab_size=10"], "characters alone need a vocab_size of"),
        ([*same, "--out", out, "--overwrite", "--set", "max_tokens=2"], "No training pair of sample fits"),
    ]:
        run = cli("train", "prefix", *arguments)
        assert (run.code, cause in run.err) == (2, True), run.err
    with locked(out):
        assert "Another process" in cli("train", "prefix", *same, "--out", out).err
    assert "kept (step 6)" in cli("train", "prefix", *same, "--out", out).out
    assert contents() == before

    assert cli("train", "prefix", *same, "--out", foreign, "--overwrite").code == 0
    assert {path.name for path in foreign.iterdir()} == {path.name for path in out.iterdir()}


def test_bad_settings_and_data_are_named(cli, tmp_path):
    (tmp_path / "bare.tsv").write_text("source\nGood day.\nGood night.\n")
    for arguments, cause in [
        (["--method", "multipath"], "'prefix-to-full' or 'multi-path'"),
        (["--method", "multi-path", "--set", "ratio=0.8"], "ratio belongs to the method prefix-to-full"),
        (["--set", "layers=3"], "needs --model scratch"),
        (["--set", "ratoi=1"], "Did you mean 'ratio'"),
        (["--model", "scratch", "--set", "heads=5"], "multiple of the heads"),
        (["--model", "google-t5/t5-small:precision=int8"], "only prefix, not precision"),
        (["--model", tmp_path / "none"], "there is no such folder"),
        (["--data", tmp_path / "bare.tsv"], "bare.tsv has no references"),
        (["--lang", "zh"], "no translator for en-zh"),
    ]:
        run = cli("train", "prefix", "--out", tmp_path / "run", *arguments)
        assert (run.code, cause in run.err) == (2, True), run.err
    assert not (tmp_path / "run").exists()


def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer._Trainer, "_learning_rate", lambda _: math.inf)
    with pytest.raises(SimgymError, match="not finite after step 1"):
        train_prefix(PrefixSettings(**SHORT), tmp_path)
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "model.safetensors").values())


def test_the_recipes_are_valid(pytestconfig):
    recipes = [PrefixSettings(**read_toml(path)) for path in pytestconfig.rootpath.glob("training/prefix-*.toml")]
    assert {recipe.lang for recipe in recipes} == {"de", "zh", "en"}
