"""How an unfinished episode would end in the hands of an interpreter who knew the rest of the sentence.

This reads unread words and the reference, so it is for training signals only: labels and rewards, never observations.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from simgym.core.actions import Action, Move
from simgym.core.clock import SENTENCE_GAP_S
from simgym.core.episode import Episode, late_pause_s, output_cap
from simgym.core.text import CHARACTER_LANGUAGES, CLOSING_MARKS, append, split_units
from simgym.core.view import View
from simgym.metrics import Scorer, lag_s
from simgym.translators import moves
from simgym.translators.base import Guess, State, Translator

_NEXT_WORD = re.compile(rf"[\s{CLOSING_MARKS}]*\S+")
_PACE = 3
"""The interpreter who finishes stays this many words behind an even pace through the sentence."""
_START_S = 1.1
"""About how long those words take."""


class Outlook(NamedTuple):
    quality: float
    """On a scale whose top is 1."""
    lag_s: float
    """Its own, and in a talk about what its backlog adds to that of the later sentences."""
    source: tuple[str, ...] = ()
    """The open segment with all the unread words."""
    rendering: str = ""
    """Its translation: what is written of it, and the rest."""

    def rest(self, view: View) -> str:
        return self.rendering[len(view.segment_output) :]


class Foresight:
    """The difference between the outlooks before and after a move is all that the move did to quality and to lag.

    An episode's reward mixes that with the luck of some forty other moves.
    """

    def __init__(self, translator: Translator, scorer: Scorer, horizon: int = 0) -> None:
        """`horizon` is how many later sentences of a talk the backlog can delay."""
        self._translator, self._scorer, self._horizon = translator, scorer, horizon
        self._slack_s = SENTENCE_GAP_S

    def measure_slack(self, episodes: Sequence[Episode]) -> None:
        """Find how much backlog an average sentence works off: its duration and its pause, less its translation's."""
        slacks_s = [
            episode.sentence.word_ends[-1]
            + SENTENCE_GAP_S
            - sum(map(episode.clock.duration_s, split_units(outlook.rendering, episode.sentence.lang)))
            for episode, outlook in zip(episodes, self(episodes), strict=True)
        ]
        self._slack_s = max(0.0, fmean(slacks_s))

    def __call__(self, episodes: Sequence[Episode], before: Sequence[Outlook | None] | None = None) -> list[Outlook]:
        """`before` holds each episode's outlook a move ago. A move that kept to it costs no model call."""
        earlier = before or [None] * len(episodes)
        states = [_with_the_future(episode) for episode in episodes]
        rests = [
            _known_rest(state, outlook, episode.sentence.lang)
            for state, outlook, episode in zip(states, earlier, episodes, strict=True)
        ]
        if unknown := [at for at, rest in enumerate(rests) if rest is None]:
            for at, rest in zip(unknown, self._translator.complete([states[at] for at in unknown]), strict=True):
                rests[at] = rest
        endings = [
            _finish(episode, rest or "", self._horizon, self._slack_s)
            for episode, rest in zip(episodes, rests, strict=True)
        ]
        sentences = [episode.sentence for episode in episodes]
        qualities = self._scorer(
            [one.source for one in sentences], [text for text, _ in endings], [one.reference for one in sentences]
        )
        return [
            Outlook(quality / self._scorer.maximum, lag, source, (output + text[len(episode.view.output) :]).lstrip())
            for quality, (text, lag), (source, output), episode in zip(
                qualities, endings, states, episodes, strict=True
            )
        ]


def write_on_track(view: View, guess: Guess, outlook: Outlook) -> tuple[Move, bool]:
    """The WRITE that keeps to the foreseen translation, and whether the translator's own word is a slip from it."""
    rest = outlook.rest(view)
    if view.source_ended:
        return Move(Action.WRITE, rest, final=True), False
    if view.lang in CHARACTER_LANGUAGES:
        word = rest[: len(guess.text)]
    else:
        word = found[0].strip().rstrip(CLOSING_MARKS) if (found := _NEXT_WORD.match(rest)) else ""
    return moves.write_word(view, guess._replace(text=word)), word != guess.text


def _with_the_future(episode: Episode) -> State:
    if episode.done:
        return State((), "")
    view, words = episode.view, episode.sentence.words
    heard = len(view.words)
    working, working_at = view.working + words[heard:], (*view.working_at, heard)
    return moves.state_of(replace(view, working=working, working_at=working_at))


def _known_rest(state: State, before: Outlook | None, lang: str) -> str | None:
    if not state.source:
        return ""
    if before is None or before.source != state.source or not before.rendering.startswith(state.output):
        return None
    rest = before.rendering[len(state.output) :]
    word_is_whole = lang in CHARACTER_LANGUAGES or not state.output or rest[:1] in CLOSING_MARKS + " "
    return rest if word_is_whole else None


def _finish(episode: Episode, rest: str, horizon: int, slack_s: float) -> tuple[str, float]:
    """The whole translation, and its lag."""
    view, sentence, clock = episode.view, episode.sentence, episode.clock
    words, onsets, busy_until_s = len(sentence.words), list(view.onsets), episode.busy_until_s
    text, units, _ = append(view.output, rest, view.lang, output_cap(words, view.lang) - len(onsets))
    busy_until_s += late_pause_s(view.output, text, view.lang, clock)
    total = len(onsets) + len(units)
    for place, unit in enumerate(units, start=len(onsets)):
        awaited = min(words, place * words // total + _PACE) - 1
        arrival_s = sentence.word_start(awaited) if clock.mode == "paper" else sentence.word_ends[awaited]
        onsets.append(max(view.now_s, busy_until_s, arrival_s))
        busy_until_s = onsets[-1] + clock.duration_s(unit)
    # The next sentence has nothing to say until its first words are heard, and each one works off some of the delay.
    delay_s = busy_until_s - sentence.word_ends[-1] - SENTENCE_GAP_S - _START_S
    later_s = sum(max(0.0, delay_s - slack_s * between) for between in range(horizon))
    return text, lag_s(sentence.word_ends, onsets) + later_s
