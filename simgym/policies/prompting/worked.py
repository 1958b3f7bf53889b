"""An example as it would be interpreted: each target word as soon as the source words linked to it have been heard."""

from collections.abc import Collection
from functools import cached_property

from simgym.alignment import Aligner, align, load_aligner, target_words
from simgym.alignment.words import join_target
from simgym.core.actions import Action, Move
from simgym.core.episode import READ, Episode
from simgym.core.sentence import Sentence
from simgym.core.text import SENTENCE_MARKS
from simgym.core.view import View
from simgym.envs.agents import Stage

Shown = list[tuple[View, Move]]
"""For each source word, the view once it is heard, and the move to make."""


class Worker:
    """Nothing is written before `k` words, so the aligner loads only for an example that has more."""

    def __init__(self, k: int, aligner: Aligner | None = None) -> None:
        self.stage, self._k, self._given = Stage(), k, aligner

    def __call__(self, example: Sentence, actions: Collection[Action]) -> Shown:
        said: list[list[str]] = [[] for _ in example.words]
        target = target_words(example.reference, example.lang)
        for word, delay in zip(target, self._delays(example, len(target)), strict=True):
            said[min(max(delay, self._k), len(said)) - 1].append(word)
        episode, shown = Episode(example), []
        for words in said:
            view, text = episode.view, join_target(words, example.lang)
            # A reference that was sliced into sentences shows where to cut.
            cuts = Action.SENTENCE_CUT in actions and text.endswith(tuple(SENTENCE_MARKS)) and not view.source_ended
            shown.append((view, Move(Action.SENTENCE_CUT if cuts else Action.WRITE, text) if text else READ))
            if not view.source_ended:
                episode.apply(READ)
        return shown

    def _delays(self, example: Sentence, length: int) -> tuple[int, ...]:
        """The last word waits for the end, since it carries the closing mark."""
        heard = len(example.words)
        if self._k >= heard:
            return (heard,) * length
        asked = [(example.words, example.reference)]
        (pair,) = align(asked, self._aligner, lang=example.lang, source_lang=example.source_lang)
        return (*pair.delays[:-1], heard)

    @cached_property
    def _aligner(self) -> Aligner:
        return self._given or load_aligner(device=self.stage.device, cache=self.stage.cache)
