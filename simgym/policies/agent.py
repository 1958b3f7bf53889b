"""What the LLM agents share: one question to the model for each heard word, and one more after each DROP."""

from collections.abc import Collection
from dataclasses import replace

from simgym.core.actions import Action, Move
from simgym.core.episode import READ
from simgym.core.errors import SimgymError
from simgym.core.view import View
from simgym.envs.agents import Stage
from simgym.envs.turns import ALL_ACTIONS, Turns
from simgym.llm import Ask, Backend, load_backend
from simgym.llm.dialects import Dialect

DIALOGUE = "dialogue"
"""The key of an episode's `Dialogue` in its memory."""


class Agent:
    """It may only READ until `k` words have been heard. `prepare` loads the backend, unless one was given."""

    writes_text = warms_up = True

    def __init__(
        self, dialect: Dialect, actions: Collection[Action] = ALL_ACTIONS, k: int = 1, backend: Backend | None = None
    ) -> None:
        if k < 1:
            raise SimgymError(f"k must be at least 1, not {k}.")
        if isinstance(backend, str):
            raise SimgymError("A backend can be given from Python only. Pass --model to name the language model.")
        self.dialect, self.actions, self.k, self.backend = dialect, frozenset(actions), k, backend
        self.prepared = False

    def prepare(self, stage: Stage) -> str:
        self.prepared = True
        if self.backend is None:
            self.backend = self._load(stage)
        return self.backend.signature

    @property
    def batch_size(self) -> int | None:
        return self.backend.batch_size if self.backend else None

    def __call__(self, turns: Turns) -> list[Move]:
        self.prepare(Stage())
        assert self.backend is not None
        actions = self.actions & turns.actions
        rows = zip(turns.views, turns.memories, strict=True)
        asks = {row: ask for row, (view, memory) in enumerate(rows) if (ask := self.ask(view, memory, actions))}
        moves = [READ] * len(turns)
        for row, reply in zip(asks, self.backend.reply(list(asks.values())), strict=True):
            moves[row] = self._move(reply, turns.views[row], actions)
        return moves

    def ask(self, view: View, memory: dict, actions: Collection[Action]) -> Ask | None:
        """None where the model has had its say on the words heard, or may not write yet."""
        told = memory.get("told", 0)
        if told == len(view.words) and view.last_action is not Action.DROP:
            return None
        dialogue = memory[DIALOGUE] = self.dialect.dialogue(view, memory.get(DIALOGUE), actions)
        memory["told"] = len(view.words)
        return self.dialect.ask(view, dialogue, told, {Action.READ} if self._gated(view) else actions)

    def _gated(self, view: View) -> bool:
        return len(view.words) < self.k and not view.source_ended

    def _load(self, stage: Stage) -> Backend:
        return load_backend(stage.model, preset=stage.preset, device=stage.device, cache=stage.cache)

    def _move(self, reply: str, view: View, actions: Collection[Action]) -> Move:
        """Where a reply is unreadable or not allowed, a move that the rulebook refuses, so that it is counted."""
        move = self.dialect.move(reply, view)
        if move is None:
            return Move(Action.WRITE)
        if move.action is Action.READ or (move.action in actions and not self._gated(view)):
            return move
        return replace(move, action=Action.READ) if view.source_ended else Move(Action.WRITE)
