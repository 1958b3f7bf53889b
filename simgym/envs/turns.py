"""What policies decide on: a batch of views, with the translator's help computed only where it is read."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from simgym.core.actions import Action, Move
from simgym.core.episode import READ, Episode, fallback
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.view import View
from simgym.envs import features
from simgym.envs.agents import writes_text
from simgym.translators import moves
from simgym.translators.base import Guess, State, Translator, is_causal
from simgym.translators.divergence import FIXED_SUFFIXES, divergences
from simgym.translators.edits import Proposals, propose

if TYPE_CHECKING:
    from simgym.translators.continuation import LanguageModel

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")

ALL_ACTIONS = frozenset(Action)
_OBSERVED_SUFFIX = "eos"
_MEMORIES: WeakKeyDictionary[Episode, dict[str, Any]] = WeakKeyDictionary()


def action_set(actions: str | Iterable[str | int] | None) -> frozenset[Action]:
    """The actions that a list, or a string such as `drop,cut`, allows. READ and WRITE are always among them."""
    if actions is None or actions == "all":
        return ALL_ACTIONS
    if isinstance(actions, str):
        actions = [name.strip() for name in actions.replace("+", ",").split(",")]
    return frozenset({Action.READ, Action.WRITE, *map(Action.of, actions)})


class Turns:
    """One decision for each of several episodes. No view leads to its own unread words, or to any reference.

    Decide each row from its own view: another row may be the next sentence of the talk, with this one as its context.
    """

    def __init__(self, views: Sequence[View], translator: Translator, actions: frozenset[Action] = ALL_ACTIONS) -> None:
        self.views = views
        self.translator = translator
        self.actions = actions
        self._guesses: dict[int, Guess] = {}
        self.dictated: dict[int, Move] = {}
        """By row, a move for a trainer to have made, whatever action is given."""
        self.memories: list[dict[str, Any]] = []
        """By row, a dict that lasts as long as its episode, for a policy that keeps state. `of` fills it in."""
        self._own_text = False
        self._sentences: list[Sentence] | None = None
        self._row_translators: list[Translator] | None = None

    @classmethod
    def of(
        cls,
        episodes: Iterable[Episode],
        translator: Any,
        actions: frozenset[Action] = ALL_ACTIONS,
        policy: object = None,
    ) -> "Turns":
        """The turns of some episodes. Only a policy or translator with `causal = False` gets their whole sentences."""
        episodes = list(episodes)
        turns = cls([episode.view for episode in episodes], translator, actions)
        if policy is not None:
            turns.memories = [_MEMORIES.setdefault(episode, {}) for episode in episodes]
            turns._own_text = writes_text(policy)
        if not is_causal(policy):
            turns._sentences = [episode.sentence for episode in episodes]
        if not is_causal(translator):
            turns._row_translators = [translator.for_sentence(one.sentence, one.view) for one in episodes]
        return turns

    @property
    def sentences(self) -> list[Sentence]:
        """Each view's whole sentence, for bounds and oracles."""
        if self._sentences is None:
            raise SimgymError("Only a policy with `causal = False` may read whole sentences. Its scores are marked so.")
        return self._sentences

    def __len__(self) -> int:
        return len(self.views)

    @cached_property
    def states(self) -> list[State]:
        """What the translator gets for each view."""
        return [moves.state_of(view, self.translator) for view in self.views]

    @cached_property
    def proposals(self) -> list[Proposals]:
        """The spans that DROP and PRONOMINALIZATION would edit."""
        return [propose(view) for view in self.views]

    def guesses(self, rows: Sequence[int] | None = None) -> list[Guess]:
        """The word that WRITE would commit, for all views or for some. Asking for fewer saves model time."""
        rows = range(len(self)) if rows is None else rows
        if missing := [row for row in rows if row not in self._guesses]:
            found = self._ask(moves.guess, missing, [self.states[row] for row in missing])
            self._guesses.update(zip(missing, found, strict=True))
        return [self._guesses[row] for row in rows]

    def allows(self, actions: Iterable[object]) -> list[bool]:
        """Whether each view's mask allows the action given for it. The model runs only for WRITE."""
        return self._allowed(self._one_each(actions))

    def masks(self) -> np.ndarray:
        """int8, views × 6."""
        return self._masks.copy()

    def observations(self, divergence: bool = False, lm: "LanguageModel | None" = None) -> np.ndarray:
        """float32, views × features: the observations of `simgym/SiMT-v0`.

        `divergence` adds the first optional feature, and a language model adds both.
        """
        before = [State(source[:-1], output) for source, output in self.states]
        found = self._ask(moves.guess, [*range(len(self))] * 2, self.states + before)
        self._guesses = dict(enumerate(found[: len(self)]))
        observed = features.observe(self.views, found[: len(self)], found[len(self) :], self.proposals)
        if not (divergence or lm):
            return observed
        rows = [row for row, guess in self._guesses.items() if self._may_write(row) and guess.text]
        futures = [[FIXED_SUFFIXES[_OBSERVED_SUFFIX]] * len(rows)]
        if lm:
            futures.append(lm.suffixes([self.views[row] for row in rows], self.translator))
        return np.column_stack([observed, *(self._divergences(rows, suffixes) for suffixes in futures)])

    def moves(self, actions: Iterable[object]) -> list[tuple[Move, Action | None]]:
        """The move for each action and, where a masked action became READ or the final WRITE, that action."""
        if self._own_text:
            return self._own_moves(actions)
        wanted = self._one_each(actions)
        made: list[Move] = [READ] * len(self)
        asked: list[Action | None] = [None] * len(self)
        batched: dict[Action, list[int]] = {action: [] for action in _WRITERS}
        for row, (view, action, allowed) in enumerate(zip(self.views, wanted, self._allowed(wanted), strict=True)):
            if row in self.dictated:
                made[row] = self.dictated[row]
                continue
            if not allowed:
                asked[row], action = action, Action.WRITE if view.source_ended else Action.READ
            if action is Action.WRITE and not view.source_ended:
                made[row] = moves.write_word(view, self._guesses[row])
            elif action in batched:
                batched[action].append(row)
            elif action is Action.DROP:
                made[row] = Move(action, span=self.proposals[row].drop)
            elif action is Action.PRONOMINALIZATION:
                made[row] = Move(action, span=self.proposals[row].pronoun, replacement=self.proposals[row].replacement)
        for action, rows in batched.items():
            if rows:
                written = self._ask(_WRITERS[action], rows, [self.views[row] for row in rows])
                for row, move in zip(rows, written, strict=True):
                    made[row] = move
        return list(zip(made, asked, strict=True))

    def _divergences(self, rows: Sequence[int], suffixes: Sequence[str]) -> np.ndarray:
        by_row = dict(zip(rows, suffixes, strict=True))
        found = divergences(self.translator, self.states, [by_row.get(row, "") for row in range(len(self))])
        return np.sqrt(found, dtype="f")

    def _own_moves(self, given: Any) -> list[tuple[Move, Action | None]]:
        listed = list(given) if hasattr(given, "__iter__") else []
        if len(listed) != len(self) or not all(isinstance(move, Move) for move in listed):
            raise SimgymError(f"A policy with `writes_text = True` must give a Move for each view, not {given!r:.80}.")
        return [
            (move, None) if move.action in self.actions else (fallback(view, move.text), move.action)
            for view, move in zip(self.views, listed, strict=True)
        ]

    def _ask(
        self, question: Callable[[Translator, list[Asked]], list[Answer]], rows: Sequence[int], asked: list[Asked]
    ) -> list[Answer]:
        if self._row_translators is None:
            return question(self.translator, asked)
        return [question(self._row_translators[row], [one])[0] for row, one in zip(rows, asked, strict=True)]

    @cached_property
    def _masks(self) -> np.ndarray:
        self.guesses([row for row in range(len(self)) if self._may_write(row)])
        masks = np.array([self._mask(row) for row in range(len(self))], np.int8).reshape(-1, len(Action))
        for action in ALL_ACTIONS - self.actions:
            masks[:, action] = 0
        return masks

    def _one_each(self, actions: Iterable[object]) -> list[Action]:
        listed: Any = actions.tolist() if hasattr(actions, "tolist") else actions
        if not hasattr(listed, "__iter__"):
            raise SimgymError(f"A policy must give one action for each view, in a list, not {actions!r}.")
        wanted = [Action.of(action) for action in listed]
        if len(wanted) != len(self):
            raise SimgymError(f"Got {len(wanted)} actions for {len(self)} episodes.")
        return wanted

    def _may_write(self, row: int) -> bool:
        """Whether WRITE depends on the translator having a word."""
        return not self.views[row].source_ended and self.views[row].room > 0

    def _mask(self, row: int) -> tuple[bool, ...]:
        read, write, cut, drop, summarise, pronoun = self.views[row].legal
        guessed, proposed = self._guesses.get(row), self.proposals[row]
        return (
            read,
            not read or (write and guessed is not None and guessed.text != ""),
            cut,
            drop and proposed.drop is not None,
            summarise,
            pronoun and proposed.pronoun is not None,
        )

    def _allowed(self, actions: Sequence[Action]) -> list[bool]:
        self.guesses([row for row, action in enumerate(actions) if action is Action.WRITE and self._may_write(row)])
        return [action in self.actions and self._mask(row)[action] for row, action in enumerate(actions)]


_WRITERS = {
    Action.WRITE: moves.write_rest,
    Action.SENTENCE_CUT: moves.cut,
    Action.PARTIAL_SUMMARIZATION: moves.summarise,
}
