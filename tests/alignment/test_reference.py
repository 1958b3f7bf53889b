"""The reference translator's rules, on links that are given."""

import random
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import pytest
from given_links import SameWords

from simgym import Action, Episode, Sentence
from simgym.alignment import align
from simgym.core.clock import Clock
from simgym.core.errors import SimgymError
from simgym.core.text import split_units
from simgym.data import load_corpus
from simgym.envs.rollout import run_policy
from simgym.envs.turns import Turns
from simgym.evaluation.runner import evaluate
from simgym.policies import load_policy
from simgym.policies.eager import Eager
from simgym.translators import State
from simgym.translators.reference import ReferenceTranslator

ACTIONS = dict(zip("RWCDSP", Action, strict=True))


def play(source, reference, script, context=(), lang="de", aligner=None):
    """The script's actions, none of them masked, and then all the rest."""
    episode = Episode(Sentence.from_text(source, reference, lang=lang, context=context))
    translator = ReferenceTranslator(aligner or SameWords(), lang=lang)
    for letter in script:
        [(move, asked)] = Turns.of([episode], translator).moves([ACTIONS[letter]])
        assert episode.apply(move, asked=asked).asked is None
    while not episode.done:
        turns = Turns.of([episode], translator)
        episode.apply(turns.moves(Eager()(turns))[0][0])
    return episode.trace


class RandomLinks:
    signature = "random"

    def __call__(self, pairs):
        found = []
        for source, target in pairs:
            draw = random.Random(repr((source, target)))
            found.append({(draw.randrange(len(source)), draw.randrange(len(target))) for _ in range(len(target))})
        return found


@pytest.mark.parametrize("lang", ["de", "zh"])
@pytest.mark.parametrize("mode", ["causal", "paper"])
def test_no_target_word_starts_before_its_aligned_source_word(lang, mode):
    draw, aligner = random.Random(5), RandomLinks()
    sentences = []
    for sentence in load_corpus("sample", lang=lang)[:60]:
        times = sorted(draw.uniform(0, 8) for _ in range(2 * len(sentence.words)))
        sentences.append(replace(sentence, word_starts=tuple(times[::2]), word_ends=tuple(times[1::2])))
    pairs = align([(sentence.words, sentence.reference) for sentence in sentences], aligner, lang=lang)
    translator = ReferenceTranslator(aligner, lang=lang)

    def reads_and_writes(turns):
        return [draw.choice([Action.READ, Action.WRITE]) for _ in turns.views]

    for policy in (Eager(), load_policy("wait-k:k=2"), reads_and_writes):
        traces = run_policy(policy, sentences, translator, clock=Clock(mode, speed=draw.uniform(0.5, 5)))
        for trace, pair in zip(traces, pairs, strict=True):
            assert trace.translation == trace.sentence.reference
            word_of = [at for at, word in enumerate(pair.target) for _ in split_units(word, lang)]
            heard_s = trace.sentence.word_ends if mode == "causal" else trace.sentence.word_starts
            assert all(trace.onsets[word_of.index(target)] >= heard_s[source] for source, target in pair.links)
            if isinstance(policy, Eager):
                assert trace.delays == tuple(pair.delays[at] for at in word_of)


def patient_chance(turns):
    """Any allowed action. It reads most of the time, as a pronoun needs its whole phrase to be pending."""
    return [
        random.Random(repr((view.words, view.working, view.output))).choices(range(6), mask * [6, 1, 1, 1, 1, 6])[0]
        for view, mask in zip(turns.views, turns.masks(), strict=True)
    ]


@pytest.mark.parametrize("spec", [patient_chance, "interpreter:k=1,cut_words=3"])
def test_under_all_six_actions_no_word_comes_before_its_source(spec):
    # Each target word names the source word that it is linked to.
    draw, sentences = random.Random(6), []
    for sentence in load_corpus("sample", lang="de"):
        places = draw.sample(range(len(sentence.words)), len(sentence.words))
        sentences.append(replace(sentence, reference=" ".join(map(str, places))))

    class Named:
        signature = "named"

        def __call__(self, pairs):
            spoken = [[at for at, text in enumerate(source) if any(map(str.isalnum, text))] for source, _ in pairs]
            return [
                {(words[int(place)], at) for at, place in enumerate(target)}
                for words, (_, target) in zip(spoken, pairs, strict=True)
            ]

    traces = run_policy(load_policy(spec), sentences, ReferenceTranslator(Named(), lang="de"))
    assert {step.move.action for trace in traces for step in trace.steps} == set(Action)
    for trace in traces:
        assert all(int(unit.strip(".,")) < heard for unit, heard in zip(trace.units, trace.delays, strict=True))
        said = sorted(int(unit.strip(".,")) for unit in trace.units)
        if not (trace.action_counts["DROP"] or trace.action_counts["PRONOMINALIZATION"]):
            assert said == list(range(len(trace.sentence.words)))


@pytest.mark.parametrize("limit", [None, 1])
def test_a_file_with_a_header_line_is_refused(tmp_path, limit):
    (tmp_path / "given.de").write_text("Übersetzung\nJa.\nNein.\n", encoding="utf-8")
    data = [Sentence.from_text(source, "x", lang="de") for source in ("Yes.", "No.")]
    translator = ReferenceTranslator(SimpleNamespace(signature="unused"), lang="de", file=tmp_path / "given.de")
    options = {"data": data, "lang": "de", "translator": translator, "quality": "chrf", "limit": limit}
    for start in (partial(evaluate, "eager"), partial(gym.make, "simgym/SiMT-v0")):
        with pytest.raises(SimgymError, match="has 3 lines, and the corpus has 2 sentences"):
            start(**options)


def test_a_cut_says_the_segments_words_ahead_of_their_turn():
    assert play("a b c d", "a d b c.", "").delays == (1, 4, 4, 4)
    trace = play("a b c d", "a d b c.", "WRC")
    assert (trace.translation, trace.delays) == ("a b. d c.", (1, 2, 4, 4))


def test_a_summary_is_the_plain_text_and_leaves_the_sentence_open():
    trace = play("a b c d", "a d b c.", "RS")
    assert (trace.translation, trace.steps[1].move.note) == ("a b d c.", "plain")


def test_a_drop_leaves_out_the_words_of_the_span():
    assert play("So um we start.", "So um we start.", "WRD").translation == "So we start."
    assert play("Um, we start.", "Um, we start.", "D").translation == "we start."


@pytest.mark.parametrize("copy", [1, 2])
def test_a_dropped_repetition_keeps_its_one_translation(copy):
    class OneCopy:
        signature = "one-copy"

        def __call__(self, pairs):
            return [{(0, 0), (copy, 1), (3, 2)}]

    assert play("See the the model", "Sieh das Modell", "RRD", aligner=OneCopy()).translation == "Sieh das Modell"


def test_a_pronoun_leaves_the_phrase_out_and_is_not_taken_for_a_later_one():
    source, context = "We train the neural model and test it later.", ["We built a neural model."]
    trace = play(source, source, "WRWRRRRP", context)
    assert (trace.translation, trace.delays) == ("We train and test it later.", (1, 2, 6, 7, 8, 9))


def test_after_a_cut_a_word_that_occurs_twice_keeps_its_place():
    class InOrder:
        signature = "in-order"

        def __call__(self, pairs):
            return [{(at, at) for at in range(5)}]

    trace = play("See the cat the dog", "Sieh die Katze den Hund", "RRC", aligner=InOrder())
    assert (trace.translation, trace.delays[3:]) == ("Sieh die Katze. den Hund", (4, 5))


def test_a_word_that_the_output_cap_stops_is_finished_later():
    text = "Donaudampfschifffahrt 很好"
    trace = play("Shipping is good", text, "", lang="zh")
    assert trace.translation == text and trace.steps[0].move.note == "capped"


def test_a_translation_beyond_the_cap_is_reported(caplog):
    assert len(play("Hi", "ja " * 9, "").units) == 8
    assert "has 9 units, and the output cap ends it after 8" in caplog.text


def test_a_batch_is_aligned_in_one_call_and_once():
    aligner, corpus = SameWords(), load_corpus("sample", lang="de", limit=20)
    translator = ReferenceTranslator(aligner, lang="de")
    assert run_policy(Eager(), corpus, translator) == run_policy(Eager(), corpus, translator, batch_size=3)
    assert aligner.calls == [20]


def test_a_file_is_replayed_line_for_line_and_hashed(tmp_path):
    path, corpus = tmp_path / "mine.de", load_corpus("sample", lang="de", limit=4)
    path.write_bytes("Eins ü.\r\n\r\n Drei  !\r\n".encode("utf-16"))
    translator = ReferenceTranslator(SameWords(), lang="de", file=path)
    assert [trace.translation for trace in run_policy(Eager(), corpus[:3], translator)] == ["Eins ü.", "", "Drei !"]
    with pytest.raises(SimgymError, match=r"mine\.de has 3 lines, so none for sentence 4"):
        run_policy(Eager(), corpus, translator)
    path.write_text("Eins ü.\n\nDrei !", encoding="utf-8")
    assert ReferenceTranslator(SameWords(), lang="de", file=path).signature == translator.signature
    path.write_text("Eins.")
    assert ReferenceTranslator(SameWords(), lang="de", file=path).signature != translator.signature
    assert translator.signature.startswith("reference:non-causal,") and translator.causal is False


def test_what_cannot_be_replayed_is_refused():
    translator = ReferenceTranslator(SameWords(), lang="de")
    with pytest.raises(SimgymError, match="no reference to replay"):
        run_policy(load_policy("eager"), [Sentence.from_text("Hello", lang="de")], translator)
    with pytest.raises(SimgymError, match="is for en→de"):
        run_policy(load_policy("eager"), [Sentence.from_text("Hello", "你好", lang="zh")], translator)
    with pytest.raises(SimgymError, match="known sentence"):
        translator.complete([State(("Hello",), "")])


def test_a_corpus_file_is_not_taken_for_translations(tmp_path):
    (tmp_path / "given.jsonl").write_text('{"reference": "Hallo"}\n')
    with pytest.raises(SimgymError, match="one translation to a line"):
        ReferenceTranslator(SameWords(), lang="de", file=tmp_path / "given.jsonl")
