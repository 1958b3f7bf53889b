"""The rulebook. Every environment, trainer and evaluator plays through it."""

import copy
import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace

from simgym.core.actions import Action, Move
from simgym.core.clock import Clock
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.text import CHARACTER_LANGUAGES, append
from simgym.core.trace import Step, Trace
from simgym.core.view import View

READ = Move(Action.READ)
_CLOSES_SEGMENT = (Action.SENTENCE_CUT, Action.PARTIAL_SUMMARIZATION)
_EDITS = (Action.DROP, Action.PRONOMINALIZATION)


def output_cap(words_heard: int, lang: str) -> int:
    """The most units that may be committed. It is far above any faithful translation, and makes every episode end."""
    return (3 * words_heard + 5) * (2 if lang in CHARACTER_LANGUAGES else 1)


def fallback(view: View, text: str = "") -> Move:
    """The move that is always legal: READ, or once the source has ended a final WRITE of `text`."""
    return Move(Action.WRITE, text, final=True) if view.source_ended else READ


def late_pause_s(before: str, after: str, lang: str, clock: Clock) -> float:
    """A mark that is committed with the next word still lengthens the pause after the word that it closes."""
    if not before or lang in CHARACTER_LANGUAGES or not (marks := after[len(before) :].partition(" ")[0]):
        return 0.0
    word = before.rpartition(" ")[2]
    return clock.duration_s(word + marks) - clock.duration_s(word)


class Episode:
    """One sentence being interpreted. The first word has been heard when it starts.

    All state is immutable values, so `copy` is cheap. `busy_until_s` carries the speaking queue over from the sentence
    before, in seconds from this sentence's start, and `working_until_s` the computation on it.
    """

    def __init__(
        self, sentence: Sentence, clock: Clock | None = None, busy_until_s: float = 0.0, working_until_s: float = 0.0
    ) -> None:
        self.sentence = sentence
        self.clock = (clock or Clock()).for_language(sentence.lang)
        self.done = False
        self.busy_until_s = self._busy_at_start_s = busy_until_s
        self._working_until_s = working_until_s
        self._heard = 0
        self._now_s = 0.0
        self._working: tuple[str, ...] = ()
        self._working_at: tuple[int, ...] = ()
        self._replaced: frozenset[int] = frozenset()
        self._covered = 0
        self._output = ""
        self._segment_from = 0  # Where the open segment's translation starts in the output.
        self._segment_start = 0
        self._segment_opens_sentence = True
        self._reads_in_a_row = 0
        self._steps: tuple[Step, ...] = ()
        self._onsets: tuple[float, ...] = ()
        self._view: View | None = None
        self._hear()

    def copy(self) -> "Episode":
        return copy.copy(self)

    @property
    def view(self) -> View:
        if self._view is None:
            sentence, heard = self.sentence, self._heard
            self._view = View(
                sentence.source_lang,
                sentence.lang,
                sentence.context,
                sentence.words[:heard],
                sentence.word_ends[:heard],
                heard == len(sentence.words),
                self._now_s,
                self._output,
                self._onsets,
                max(0.0, self.busy_until_s - self._now_s),
                output_cap(heard, sentence.lang) - len(self._onsets),
                self._working,
                self._working_at,
                self._replaced,
                self._covered,
                self._output[self._segment_from :].lstrip(),
                self._segment_opens_sentence,
                self._steps[-1].move.action if self._steps else Action.READ,
                self._reads_in_a_row,
                self._segment_start,
            )
        return self._view

    @property
    def trace(self) -> Trace:
        """The record so far."""
        queue = self._busy_at_start_s, self.busy_until_s
        return Trace(self.sentence, self.clock, self._steps, self._output, self._onsets, *queue)

    def apply(self, move: Move, *, asked: Action | None = None, compute_s: float = 0.0) -> Step:
        """Carry out `move` and return its record.

        A move that is illegal, or would change nothing, acts as READ, or as a final WRITE of its text once the source
        has ended; the step's `asked` then names it. A caller that made that exchange itself passes `asked`.
        `compute_s` is the time spent on choosing the move.
        """
        if self.done:
            raise SimgymError("The episode has ended. Call reset before the next step.")
        if not (math.isfinite(compute_s) and compute_s >= 0):
            raise SimgymError(f"Computation time must be finite and not negative, not {compute_s}.")
        view = self.view
        if not self._allows(move, view):
            asked = move.action if asked is None else asked
            move = fallback(view, move.text)
        if self.clock.computation_aware:
            compute_s += max(0.0, self._working_until_s - self._now_s) if not self._steps else 0.0
            self._now_s += compute_s
        units_before = len(self._onsets)
        if move.action is Action.READ:
            self._hear()
        else:
            if move.action in _EDITS:
                move = self._edit(move)
            if move.action not in _EDITS or move.text:
                move = self._commit(move, view)
        step = Step(move, self._heard, self._now_s, len(self._onsets) - units_before, compute_s, asked)
        self._steps += (step,)
        self.done = move.final
        self._view = None
        return step

    def _allows(self, move: Move, view: View) -> bool:
        action = move.action
        if not view.legal[action] or (move.final and not view.source_ended):
            return False
        if action is Action.READ:
            return not move.text
        if action in _CLOSES_SEGMENT:
            return True
        writes = view.room > 0 and bool(move.text.strip())
        if action is Action.WRITE:
            return writes or move.final
        first, last = self._touched(move)
        if first >= last or (move.span is not None and not self._covered <= move.span[0] < move.span[1] <= self._heard):
            return False
        if action is Action.DROP:
            return not move.text
        if move.text:
            return writes
        return bool(move.replacement.strip()) and not self._replaced.issuperset(self._working_at[first:last])

    def _touched(self, move: Move) -> tuple[int, int]:
        """The slice of the working source that an edit applies to."""
        if move.span is None:
            return len(self._working) - 1, len(self._working)
        return bisect_left(self._working_at, move.span[0]), bisect_left(self._working_at, move.span[1])

    def _hear(self) -> None:
        at = self._heard
        arrival_s = self.sentence.word_start(at) if self.clock.mode == "paper" else self.sentence.word_ends[at]
        self._now_s = max(self._now_s, arrival_s)
        self._working += (self.sentence.words[at],)
        self._working_at += (at,)
        self._heard += 1
        self._reads_in_a_row += 1

    def _edit(self, move: Move) -> Move:
        first, last = self._touched(move)
        end_at = self._working_at[last - 1]
        if move.span is None:
            move = replace(move, span=(end_at, end_at + 1))
        if move.action is Action.DROP:
            self._working = self._working[:first] + self._working[last:]
            self._working_at = self._working_at[:first] + self._working_at[last:]
        elif pronoun := move.replacement.strip():
            self._working = (*self._working[:first], pronoun, *self._working[last:])
            self._working_at = self._working_at[:first] + self._working_at[last - 1 :]
            self._replaced |= {end_at}
        return move

    def _commit(self, move: Move, view: View) -> Move:
        """Queue the move's text for speaking, and return the move as it took effect."""
        before = self._output
        self._output, units, capped = append(before, move.text, view.lang, view.room)
        self.busy_until_s += late_pause_s(before, self._output, view.lang, self.clock)
        for unit in units:
            onset_s = max(self._now_s, self.busy_until_s)
            self._onsets += (onset_s,)
            self.busy_until_s = onset_s + self.clock.duration_s(unit)
        closes = move.action in _CLOSES_SEGMENT
        if closes or move.final or move.covered is None:
            self._covered = self._heard
        else:
            self._covered = min(max(move.covered, self._covered), self._heard)
        if closes:
            self._working, self._working_at = (), ()
            self._segment_start, self._segment_from = self._heard, len(self._output)
            self._segment_opens_sentence = move.action is Action.SENTENCE_CUT
        self._reads_in_a_row = 0
        if capped:
            return replace(move, text=self._output[len(before) :], covered=self._covered, note="capped")
        return move if move.covered == self._covered else replace(move, covered=self._covered)


def play(sentence: Sentence, moves: Iterable[Move], clock: Clock | None = None) -> Trace:
    """The trace of `moves` on `sentence`. Moves after the final one are an error."""
    episode = Episode(sentence, clock)
    for move in moves:
        episode.apply(move)
    return episode.trace


def replay(trace: Trace, clock: Clock | None = None, steps: int | None = None) -> Trace:
    """Play a trace's moves again, with no model: all or the first `steps` of them, on its own clock or another."""
    episode = Episode(trace.sentence, clock or trace.clock, trace.busy_at_start_s)
    for step in trace.steps[:steps]:
        episode.apply(step.move, asked=step.asked, compute_s=step.compute_s)
    return episode.trace
