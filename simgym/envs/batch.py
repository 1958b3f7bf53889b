"""Many episodes stepped together, with one model call for all.

Each face of `simgym/SiMT-v0` and `simgym/SiMTTalk-v0` is a shell over this.
"""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from simgym.core.actions import Action
from simgym.core.episode import Episode
from simgym.core.errors import SimgymError, unknown
from simgym.envs.features import LM_DIVERGENCE, feature_names
from simgym.envs.task import Card, Deck, Task
from simgym.envs.turns import Turns, action_set
from simgym.translators import load_translator
from simgym.translators.base import check_corpus_size


class Outcome(NamedTuple):
    rewards: np.ndarray
    ended: np.ndarray
    masked: np.ndarray
    closing: dict[int, dict[str, Any]]
    """By row, the last `info` of each sentence that ended. In a talk, the episode may go on."""


def check_arguments(given: Iterable[str], *takers: type) -> None:
    """Refuse a misspelt argument, with a hint, before any model loads."""
    known = {name for taker in takers for name in inspect.signature(taker).parameters} - {"task", "size"}
    for name in given:
        if name not in known:
            raise unknown("argument", name, known)


class EpisodeBatch:
    """`observations`, `masks` and `turns` (of the rows still playing) are as of the last call of `observe`."""

    def __init__(
        self,
        size: int,
        translator: Any = None,
        actions: Any = None,
        rollouts_per_sentence: int = 1,
        divergence: bool | Literal["lm"] = False,
        **task: Any,
    ) -> None:
        check_arguments(task, EpisodeBatch, Task)
        for name, value in (("num_envs", size), ("rollouts_per_sentence", rollouts_per_sentence)):
            if not isinstance(value, int | np.integer) or value < 1:
                raise SimgymError(f"{name} must be a whole number from 1 up, not {value!r}.")
        self.size, self.actions, self._repeats = size, action_set(actions), rollouts_per_sentence
        self.features = feature_names(divergence)
        self.task = Task(**task)
        self.translator = load_translator(
            translator,
            lang=self.task.corpus.lang,
            source_lang=self.task.corpus.source_lang,
            **{key: task[key] for key in ("preset", "device", "cache") if key in task},
        )
        check_corpus_size(self.translator, len(self.task.corpus) + self.task.corpus.left_out)
        self.divergence, self.lm = bool(divergence), None
        if LM_DIVERGENCE in self.features:
            from simgym.translators.continuation import LanguageModel

            self.lm = LanguageModel(device=task.get("device", "auto"))
        self.observation_space = spaces.Box(-1.0, 1.0, (len(self.features),), np.float32)
        self.action_space: spaces.Discrete = spaces.Discrete(len(Action))
        self.episodes: dict[int, Episode] = {}
        self.indices, self.groups = np.zeros(size, np.int64), np.zeros(size, np.int64)
        self.observations = np.zeros((size, len(self.features)), np.float32)
        self.masks = np.zeros((size, len(Action)), np.int8)
        self._paid = [0.0] * size
        self._talk_sums = np.zeros((size, 3))  # Sentences, quality and lag so far.
        self._deck: Deck | None = None
        self._playing: list[int] = []
        self.turns = Turns([], self.translator)

    def deal(self, rows: Sequence[int], random: np.random.Generator, indices: Sequence[object] | None = None) -> None:
        """Start new episodes: those at `indices`, or the deck's next. A new generator starts a new deck."""
        if self._deck is None or self._deck.random is not random:
            self._deck = Deck(self.task, self._repeats, random)
        dealt = [next(self._deck) for _ in rows] if indices is None else [Card(-1, index) for index in indices]
        episodes = [self.task.episode(card.number, card.backlog_s) for card in dealt]
        for row, card, episode in zip(rows, dealt, episodes, strict=True):
            self.episodes[row], self.groups[row], self.indices[row] = episode, card.group, card.number
            self._paid[row] = self._talk_sums[row] = 0.0

    def observe(self) -> None:
        """A row that has ended shows zeros, and a mask that allows only WRITE."""
        self._playing = [row for row in range(self.size) if not self.episodes[row].done]
        self.turns = Turns.of([self.episodes[row] for row in self._playing], self.translator, self.actions)
        playing = self.turns.observations(self.divergence, self.lm), self.turns.masks()
        self.observations, self.masks = playing
        if len(self._playing) < self.size:
            self.observations, self.masks = self.final_observations(self.size)
            self.observations[self._playing], self.masks[self._playing] = playing

    def final_observations(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        masks = np.zeros((count, len(Action)), np.int8)
        masks[:, Action.WRITE] = 1
        return np.zeros((count, len(self.features)), np.float32), masks

    def step(self, actions: Sequence[object]) -> Outcome:
        """Move each row that has not ended. Call `observe` before the next step."""
        if not self.episodes:
            raise SimgymError("Call reset before the first step.")
        if len(actions) != self.size:
            raise SimgymError(f"Got {len(actions)} actions for {self.size} environments.")
        rows = self._playing
        episodes = [self.episodes[row] for row in rows]
        made = self.turns.moves([actions[row] for row in rows])
        steps = [episode.apply(move, asked=asked) for episode, (move, asked) in zip(episodes, made, strict=True)]
        earned, closing = self.task.earned(episodes)
        rewards, ended, masked = np.zeros(self.size), np.zeros(self.size, bool), np.zeros(self.size, bool)
        for row, step, so_far in zip(rows, steps, earned, strict=True):
            rewards[row], self._paid[row] = so_far - self._paid[row], so_far
            ended[row], masked[row] = step.move.final, step.asked is not None
        closing = {rows[at]: info for at, info in closing.items()}
        if self.task.whole_talks:
            for row, info in closing.items():
                ended[row] = not self._go_on(row, info)
        return Outcome(rewards, ended, masked, closing)

    def _go_on(self, row: int, closing: dict[str, Any]) -> bool:
        """Start the talk's next sentence if it has one, and complete the `info` of the sentence that ended."""
        self._talk_sums[row] += 1, closing["quality"], closing["lag_s"]
        closing["sentence_ended"] = True
        if (following := self.task.following(self.episodes[row])) is None:
            count, quality, lag_s = self._talk_sums[row].tolist()
            closing.update(talk_quality=quality / count, talk_lag_s=lag_s / count)
            return False
        self.episodes[row], self._paid[row] = following, 0.0
        return True

    def info(self, row: int, masked: bool = False) -> dict[str, Any]:
        info = {"action_mask": self.masks[row].copy(), "masked": bool(masked), "index": int(self.indices[row])}
        if self.task.whole_talks:
            info.update(sentence=self.episodes[row].sentence.index, sentence_ended=False)
        return info

    def last_info(self, row: int, outcome: Outcome) -> dict[str, Any]:
        """The `info` of a row's final step. Ask before the row is dealt anew."""
        mask = self.final_observations(1)[1][0]
        return self.info(row, outcome.masked[row]) | outcome.closing[row] | {"action_mask": mask}
