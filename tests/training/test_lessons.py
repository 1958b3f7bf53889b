from random import Random

import pytest
from llm_checkpoints import qwen3, qwen3_tokenizer

from simgym import Action, Move, Sentence
from simgym.alignment import AlignedPair, target_words
from simgym.core.episode import READ, play
from simgym.envs.rollout import run_policy
from simgym.llm import load_backend
from simgym.llm.dialects import LAYOUTS
from simgym.llm.scribe import Scribe
from simgym.policies.agent import Agent
from simgym.training.llm.lessons import aligned_script, prefix_lesson, stream_lesson, trace_script

SENTENCE = Sentence.from_text("I have seen him.", "Ich habe ihn gesehen.", lang="de")
PAIR = AlignedPair(SENTENCE.words, ("Ich", "habe", "ihn", "gesehen."), ((0, 0), (1, 1), (2, 3), (3, 2)))


@pytest.fixture(scope="module")
def scribe():
    return Scribe(qwen3_tokenizer())


def parts(lesson, scribe):
    """What the environment wrote, and what is learned."""
    pairs = list(zip(lesson.tokens, lesson.chosen, strict=True))
    return [scribe.decode([token for token, chosen in pairs if chosen == own]) for own in (False, True)]


def test_a_stream_lesson_writes_each_word_when_its_source_is_heard(scribe):
    lesson, trace = stream_lesson(SENTENCE, aligned_script(PAIR, "de"), scribe)
    assert (trace.translation, trace.delays) == (SENTENCE.reference, (1, 2, 4, 4))
    assert parts(lesson, scribe) == [
        "English to German\n I | have | seen | him. ||",
        " Ich\n habe\n\n ihn gesehen.<|im_end|>",
    ]


def test_chinese_keeps_its_latin_words_apart(scribe):
    sentence = Sentence.from_text("Ask Jiawei Zhou now.", "现在问Jiawei Zhou。", lang="zh")
    words = target_words(sentence.reference, "zh")
    pair = AlignedPair(sentence.words, words, ((1, len(words) - 2), (2, len(words) - 1)))
    assert stream_lesson(sentence, aligned_script(pair, "zh"), scribe)[1].translation == sentence.reference


def test_an_agent_that_has_learned_a_lesson_builds_its_tokens(tmp_path):
    backend = load_backend(qwen3(tmp_path), device="cpu")
    lesson, taught = stream_lesson(SENTENCE, aligned_script(PAIR, "de"), backend.scribe)
    seen = []

    def recite(replies, _logits):
        seen.append(replies[0].ask.dialogue)
        return [lesson.tokens[len(seen[-1].tokens)]]

    backend._choose = recite
    assert run_policy(Agent(LAYOUTS["stream"], backend=backend), [SENTENCE]) == [taught]
    assert (seen[-1].tokens, seen[-1].chosen) == (lesson.tokens, lesson.chosen)


def test_prefix_lessons_keep_only_a_last_wait_and_end_only_when_whole(scribe):
    lessons = (parts(prefix_lesson(SENTENCE, PAIR, scribe, Random(seed)), scribe) for seed in range(40))
    assert {(given.splitlines()[1], learned) for given, learned in lessons} == {
        ("English: I", " Ich"),
        ("English: I have", " Ich habe"),
        ("English: I have seen", " Ich habe\n"),
        ("English: I have seen him.", " Ich habe ihn"),
        ("English: I have seen him.", " Ich habe ihn gesehen.<|im_end|>"),
    }


def test_a_six_action_trace_is_learned_with_its_text_and_delays(scribe):
    sentence = Sentence.from_text("um the cat sat and really truly the cat slept", lang="de")
    moves = [Move(Action.DROP), READ, READ, Move(Action.WRITE, "Die"), Move(Action.WRITE, "Katze"), READ]
    moves += [Move(Action.WRITE, "saß"), Move(Action.SENTENCE_CUT, "."), READ, READ, READ]
    moves += [Move(Action.PARTIAL_SUMMARIZATION, "Und wirklich"), READ, READ]
    moves += [Move(Action.PRONOMINALIZATION, span=(7, 9), replacement="it"), READ]
    trace = play(sentence, [*moves, Move(Action.WRITE, "schlief sie.", final=True)])
    lesson, played = stream_lesson(sentence, trace_script(trace), scribe)
    assert (played.translation, played.delays) == (trace.translation, trace.delays)
    assert parts(lesson, scribe)[1].split("\n") == [
        *("<DROP> um", "", "", " Die Katze", "<CUT> saß.", "", "", "<SUMMARY> Und wirklich", "", ""),
        "<PRONOUN> schlief sie.<|im_end|>",
    ]
