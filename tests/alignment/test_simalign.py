"""Multilingual BERT's real weights: the aligner, and the commands that use it."""

import copy
import json
import sys

import gymnasium as gym
import pytest
from pytest import approx

from simgym import Action
from simgym.alignment import align, load_aligner
from simgym.core.clock import Clock
from simgym.core.errors import SimgymError
from simgym.core.text import split_units
from simgym.core.trace_file import read_traces
from simgym.data import load_corpus
from simgym.envs.rollout import run_policy
from simgym.policies.eager import Eager
from simgym.speech.timetable import Timetable, read_timetables
from simgym.translators.reference import ReferenceTranslator

simalign = pytest.importorskip("simalign")


@pytest.fixture(scope="module")
def aligner():
    return load_aligner(device="cpu")


def test_the_links_are_the_librarys(aligner):
    pairs = [
        (pair.source, pair.target)
        for lang in ("de", "zh")
        for pair in align([(s.words, s.reference) for s in load_corpus("sample", lang=lang)[:4]], aligner, lang=lang)
    ]
    pairs.append((["Yes"], ["Ja", "\u200b", "🙂"]))
    library = simalign.SentenceAligner("google-bert/bert-base-multilingual-cased", matching_methods="ai")
    expected = [library.get_word_aligns(list(source), list(target)) for source, target in pairs]
    assert aligner(pairs) == [set(links["itermax"]) for links in expected]
    assert load_aligner("simalign:method=argmax", device="cpu")(pairs[:2]) == [set(e["inter"]) for e in expected[:2]]


@pytest.mark.parametrize("lang", ["de", "zh"])
@pytest.mark.parametrize("mode", ["causal", "paper"])
def test_no_word_starts_before_the_source_word_that_simalign_links_it_to(aligner, lang, mode):
    corpus = load_corpus("sample", lang=lang, limit=4)
    pairs = align([(sentence.words, sentence.reference) for sentence in corpus], aligner, lang=lang)
    traces = run_policy(Eager(), corpus, ReferenceTranslator(aligner, lang=lang), clock=Clock(mode, speed=5))
    for sentence, pair, trace in zip(corpus, pairs, traces, strict=True):
        assert pair.links and trace.translation == sentence.reference
        for source, target in pair.links:
            onset_s = trace.onsets[len(split_units(" ".join(pair.target[:target]), lang))]
            assert onset_s >= (sentence.word_ends[source] if mode == "causal" else sentence.word_start(source))


def test_chinese_is_linked_by_word(aligner):
    [pair] = align([("We like music.", "我们喜欢音乐。")], aligner, lang="zh")
    assert (pair.target, pair.links) == (("我们", "喜欢", "音乐。"), ((0, 0), (1, 1), (2, 2)))


def test_empty_text_has_no_links(aligner):
    assert aligner([]) == []
    assert aligner([([], ["Ja"]), (["Yes"], []), (["\u200b"], ["Ja"]), (["Yes"], ["Ja"])]) == [set()] * 3 + [{(0, 0)}]
    with pytest.raises(SimgymError, match="sequences of words"):
        aligner([("Yes", "Ja")])


def test_long_text_is_aligned_to_its_end_or_refused(aligner):
    [links] = aligner([(["and"] * 520 + ["three", "green", "elephants"], ["drei", "grüne", "Elefanten"])])
    assert {(520, 0), (521, 1), (522, 2)} <= links
    with pytest.raises(SimgymError, match="5000 subwords"):
        aligner([(["and"] * 5000, ["und"])])


def test_links_come_back_from_the_disk(aligner):
    pairs = [(["Good", "morning"], ["Guten", "Morgen"])]
    links, fresh = aligner(pairs), copy.deepcopy(aligner)
    assert fresh(pairs) == links == [{(0, 0), (1, 1)}] and fresh.memo.disk_hits == aligner.memo.disk_hits + 1


def test_what_cannot_be_loaded_is_named(monkeypatch):
    for spec, cause in {
        "simalgn": "Did you mean",
        "simalign:layer=13": "1 to 12",
        "simalign:model=./no": "no such",
    }.items():
        with pytest.raises(SimgymError, match=cause):
            load_aligner(spec, device="cpu")
    monkeypatch.setitem(sys.modules, "simalign", None)
    with pytest.raises(SimgymError, match=r"pip install \"\.\[speech\]\""):
        load_aligner()


def test_align_eval_and_score_agree(cli, tmp_path):
    shared = ("--lang", "zh", "--limit", 4, "--clock", "paper", "--json")
    aligned = json.loads(cli("speech", "align", "sample", "--out", tmp_path / "aligned", *shared).out)
    replay = ("--policy", "eager", "--translator", "reference", "--quality", "chrf")
    scores = json.loads(cli("eval", *replay, "--out", tmp_path / "run", *shared).out)
    assert scores["bleu"] == approx(100) and "non-causal" in scores["signature"]["translator"]
    assert (aligned["al_sec"], aligned["lag_s"]) == (scores["al_sec"], scores["lag_s"])
    traces = read_traces(tmp_path / "run" / "traces.jsonl")
    tables = [Timetable.of(trace, causal=False) for trace in traces]
    assert read_timetables(tmp_path / "aligned" / "timetables.jsonl") == tables
    spoken = json.loads(cli("speech", "render", tmp_path / "aligned", "--json").out)
    assert spoken["signature"]["causal"] is aligned["signature"]["causal"] is False
    assert spoken["signature"]["clock"] == scores["signature"]["clock"]
    assert spoken["signature"]["data"] == scores["signature"]["data"]
    assert spoken["lag_s"] == approx(scores["lag_s"], abs=0.3)
    records = list(map(json.loads, (tmp_path / "aligned" / "alignments.jsonl").read_text("utf-8").splitlines()))
    assert sum(record["with_waits"].count("<WAIT>") for record in records) == aligned["waits"] > 0

    rates = json.loads(cli("score", tmp_path / "run", "--hallucination", "--no-ter", "--json").out)
    linked = sum(len({target for _, target in record["links"]}) for record in records)
    unlinked = 1 - linked / sum(len(record["target"]) for record in records)
    assert rates["hallucination_rate"] == rates["prefix_hallucination_rate"] == approx(unlinked)
    assert rates["signature"]["aligner"] == records[0]["aligner"]

    again = cli("speech", "align", "sample", "--out", tmp_path / "aligned", *shared)
    assert again.code == 2 and "--overwrite" in again.err
    unmerged = cli("speech", "align", "sample", "--out", tmp_path / "aligned", "--overwrite", "--no-merge", *shared)
    assert json.loads(unmerged.out)["segments"] == sum(len(set(trace.commit_times)) for trace in traces)


def test_align_takes_a_translation_with_a_line_for_each_sentence(cli, tmp_path):
    (tmp_path / "talk.jsonl").write_text('{"source": "Good morning"}')
    (tmp_path / "mine.de").write_text("Guten Morgen\n")
    command = ("speech", "align", tmp_path / "talk.jsonl", "--lang", "de")
    assert "--translation" in cli(*command).err
    assert cli(*command, "--translation", tmp_path / "mine.de").out.startswith("Good morning\nGuten Morgen\n0-0 1-1\n")
    (tmp_path / "mine.de").write_text("Titel\nGuten Morgen\n")
    assert "has 2 lines, but" in cli(*command, "--translation", tmp_path / "mine.de").err


def test_the_environment_plays_chinese_with_no_translation_model():
    env = gym.make("simgym/SiMT-v0", lang="zh", translator="reference", quality="chrf", limit=2)
    observation, info = env.reset(options={"index": 1})
    while "translation" not in info:
        assert observation in env.observation_space
        observation, *_, info = env.step(Action.WRITE if info["action_mask"][Action.WRITE] else Action.READ)
    assert info["translation"] == load_corpus("sample", lang="zh")[1].reference
