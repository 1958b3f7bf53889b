"""The prompted agent of the action-space paper (section 3.4 and appendix A.1), fed one heard word at a time."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from simgym.core.actions import Action
from simgym.core.sentence import Sentence
from simgym.core.text import join_source
from simgym.core.view import View
from simgym.envs.agents import Stage
from simgym.llm import prompts
from simgym.llm.dialects import Chat, Turn
from simgym.policies.agent import Agent
from simgym.policies.prompting.examples import Retrieval
from simgym.policies.prompting.prompter import Prompter, Show

_FIRST_RENEWAL = 4


class Prompted(Agent):
    """`actions` are those besides READ and WRITE, as in `drop+cut`; or `all`, `none` or `salami`.

    docs/llm-agents.md explains the other options. From Python, `examples` may be sentences, and `aligner` and
    `backend` may be given.
    """

    def __init__(
        self,
        actions: str = "all",
        k: int = 1,
        cue: Literal["word", "heard"] = "word",
        statistics: str | Path | None = None,
        examples: Any = None,
        shots: PositiveInt | None = None,
        retrieval: Retrieval | None = None,
        show: Show | None = None,
        encoder: str | None = None,
        clusters: PositiveInt | None = None,
        aligner: Any = None,
        backend: Any = None,
    ) -> None:
        self._prompter = Prompter(actions, k, statistics, examples, shots, retrieval, show, encoder, clusters, aligner)
        self._script = _Script(self._prompter, k, repeats=cue == "heard")
        super().__init__(self._script.chat(), self._prompter.actions, k, backend)
        self.steady = self._prompter.steady
        """Whether the prompt stays the same through an episode, as GRPO needs."""

    @property
    def signature(self) -> str:
        task = self._prompter.specimen(self.actions)
        return "prompted@" + self._prompter.signature(prompts.word_by_word(task, self._script.repeats), task)

    def prepare(self, stage: Stage) -> str:
        if not self.prepared:
            self._prompter.stand_on(stage)
        return super().prepare(stage)


class _Script:
    """All of a prompt is a function of the view, so it can hold no unread word."""

    def __init__(self, prompter: Prompter, k: int, repeats: bool) -> None:
        self._prompter, self._k, self.repeats = prompter, k, repeats

    def chat(self) -> Chat:
        return Chat(self._instructions, self._worked if self._prompter.works else None, self.repeats)

    def _instructions(self, view: View, actions: Collection[Action]) -> str:
        task, pairs = self._prompter.task(view, actions), () if self._prompter.works else self._examples(view)
        return self._prompter.instructions(prompts.word_by_word(task, self.repeats), task, pairs, view.context)

    def _worked(self, view: View, actions: Collection[Action]) -> tuple[Turn, ...]:
        chat, turns = self.chat(), []
        for shown in self._prompter.worked(self._examples(view), actions):
            told = 0
            for then, move in shown[min(self._k, len(shown)) - 1 :]:
                cue = chat.cue(then, join_source(then.words[told:], then.source_lang))
                turns.append((cue, "".join(chat.spell(move, then))))
                told = len(then.words)
        return tuple(turns)

    def _examples(self, view: View) -> tuple[Sentence, ...]:
        """They go by the words of the first message. Retrieval is repeated at 4, 8, 16... words and at the end: each
        change makes a local model read the dialogue again."""
        heard = len(view.words)
        if heard < self._k and not view.source_ended:
            return ()
        if self._prompter.steady:
            known = self._k
        elif view.source_ended:
            known = heard
        else:
            known = max(self._k, 1 << heard.bit_length() - 1 if heard >= _FIRST_RENEWAL else 0)
        return self._prompter.chosen(view.words[:known], view)
