"""Reading what a language model says."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simgym.core.actions import Action, Move
from simgym.core.episode import READ, Episode
from simgym.core.sentence import Sentence
from simgym.llm.dialects import END, LAYOUTS, Chat
from simgym.policies.single_shot import read_plan

CHAT = Chat(lambda _view, _actions: "")
DIALECTS = {"chat": CHAT, **LAYOUTS}
SOURCES = {
    "de": ("en", "So, um, we we tested GPT-4 - twice."),
    "zh": ("en", "We, uh, use it."),
    "en": ("zh", "嗯，我们用它。"),
}
PIECES = [
    *(action.name for action in Action),
    *("<think>", "</think>", "<CUT>", "<DROP>", "```", "**", ":", "：", "=>", "\n", " ", END, "um,", "we", "1.", "7"),
    *("Action", "cut", "TRANSLATION:", "ſ", "9" * 5000),
]
REPLIES = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=8).map("".join)
TEXTS = st.text(st.characters(categories=("L", "N", "P", "S")) | st.sampled_from(" *`:"), max_size=12).map(str.strip)


def episode_at(lang, heard):
    source_lang, source = SOURCES[lang]
    episode = Episode(Sentence.from_text(source, lang=lang, source_lang=source_lang))
    for _ in episode.sentence.words[1:heard]:
        episode.apply(READ)
    return episode


EPISODES = st.builds(episode_at, st.sampled_from(sorted(SOURCES)), st.integers(1, 9))


@pytest.mark.parametrize("name", DIALECTS)
@settings(max_examples=200)
@given(EPISODES, REPLIES)
def test_any_reply_is_a_move_that_can_be_played_or_none(name, episode, reply):
    view = episode.view
    if (move := DIALECTS[name].move(reply, view)) is not None:
        episode.apply(move)
        assert episode.done <= view.source_ended and (name != "chat" or len(move.text.splitlines()) <= 1)


@pytest.mark.parametrize("name", DIALECTS)
@settings(max_examples=200)
@given(EPISODES, st.data(), TEXTS.filter(lambda text: text and END not in text and not text.startswith("<")))
def test_a_spelt_move_reads_back(name, episode, data, text):
    dialect, view = DIALECTS[name], episode.view
    action = data.draw(st.sampled_from([action for action in dialect.heads if view.legal[action]]))
    move = READ if action is Action.READ else Move(action, text, final=view.source_ended)
    if action is Action.DROP:
        start = data.draw(st.integers(0, len(view.words) - 1))
        move = Move(action, span=(start, data.draw(st.integers(start + 1, len(view.words)))))
    reply = "".join(dialect.spell(move, view))
    read = dialect.move(reply, view)
    if action is Action.DROP:
        # Of two stretches with the same words, the later is taken.
        assert view.words[slice(*read.span)] == view.words[slice(*move.span)] and read.span >= move.span
        read = replace(read, span=move.span)
    assert read == move


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("read.", READ),
        ("<READ>", READ),
        ("READ: the verb is missing", READ),
        ("<think>WRITE: Nein</think>\n\nWRITE: Also\nBecause it is safe.", Move(Action.WRITE, "Also")),
        ("**WRITE:** Also", Move(Action.WRITE, "Also")),
        ("**WRITE**: Also", Move(Action.WRITE, "Also")),
        ("- `WRITE: Also`", Move(Action.WRITE, "Also")),
        ("```WRITE: Also```", Move(Action.WRITE, "Also")),
        ("```text\nWRITE：Also\n```", Move(Action.WRITE, "Also")),
        ("**Action:** CUT → Also.", Move(Action.SENTENCE_CUT, "Also.")),
        ("Partial summarisation: kurz", Move(Action.PARTIAL_SUMMARIZATION, "kurz")),
        ("PRONOUN: es [END]", Move(Action.PRONOMINALIZATION, "es")),
        ("DROP", Move(Action.DROP)),
        ('DROP: "Um"', Move(Action.DROP, span=(1, 2))),
        ("DROP: tested", None),
        ("Read the next word, please", None),
        ("Also, wir", None),
        ("<think>WRITE: Nein", None),
    ],
)
def test_a_chat_model_may_be_loose_about_the_form(reply, move):
    assert CHAT.move(reply, episode_at("de", 3).view) == move


@settings(max_examples=200)
@given(REPLIES)
def test_any_reply_is_a_plan_within_the_sentence(reply):
    heard = [number for number, _ in read_plan(f"2. b => WRITE: x\n{reply}", "abc").steps]
    assert heard == sorted(heard) and set(heard) <= {1, 2, 3}
