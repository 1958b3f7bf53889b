"""The prompted agent of the action-space paper (section 3.4 and appendix A.1)."""

from collections.abc import Collection

from simgym.core.actions import Action
from simgym.core.view import View
from simgym.envs.turns import action_set
from simgym.llm import Backend, prompts
from simgym.llm.dialects import Chat
from simgym.policies.agent import Agent


class Prompted(Agent):
    """`actions` are those besides READ and WRITE, as in `drop+cut`."""

    def __init__(self, actions: str = "all", k: int = 1, backend: Backend | None = None) -> None:
        super().__init__(Chat(self.instructions), action_set("read" if actions == "none" else actions), k, backend)

    def instructions(self, view: View, actions: Collection[Action]) -> str:
        """What all episodes share comes first, so that a local model reads it once."""
        parts = [prompts.word_by_word(view, actions)]
        if Action.PRONOMINALIZATION in actions:
            parts.append(prompts.context(view))
        return "\n\n".join(filter(None, parts))
