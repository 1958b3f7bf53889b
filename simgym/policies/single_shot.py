"""The action-space paper's main prompt (appendix A.1): the model sees the whole sentence, and plans every move."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from simgym.alignment.words import join_target
from simgym.core.actions import Action, Move
from simgym.core.episode import READ, output_cap
from simgym.core.sentence import Sentence
from simgym.core.view import View
from simgym.envs.agents import Stage
from simgym.envs.turns import Turns
from simgym.llm import Ask, Dialogue, Option, prompts
from simgym.llm.dialects import Chat, chat_move
from simgym.llm.thoughts import without_thoughts
from simgym.policies.agent import DIALOGUE, Agent
from simgym.policies.prompting.examples import Retrieval
from simgym.policies.prompting.prompter import Prompter, Show

_PLAN = "plan"
_STEP = re.compile(r"[\W_]*(?:step\s*)?(\d{1,6})\b.*?(?:=>|⇒|→|->)(.*)", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile(r"[\W_]*(?:(?:final|full) )?translation[*_ ]*[:：][*_]*(.*)", re.IGNORECASE | re.ASCII)
_TOKENS_A_STEP, _TOKENS_A_REASON, _TOKENS_A_UNIT = 16, 48, 3


@dataclass
class Plan:
    steps: list[tuple[int, str]]
    """Each move but READ, with the number of words to hear first. They are removed as they are played."""
    translation: str
    complete: bool
    """Whether it says something, and has a move for the last word."""


def read_plan(reply: str, words: Sequence[str]) -> Plan:
    """A word without a line is read. A line whose move is unreadable is kept, so that it is counted."""
    steps, translation, says, ends = [], "", False, False
    for line in without_thoughts(reply).splitlines():
        if (whole := _WHOLE.fullmatch(line)) and (translation := whole[1].strip()):
            break
        if not (step := _STEP.fullmatch(line)):
            continue
        heard, said = min(max(int(step[1]), 1), len(words)), step[2].strip()
        action, text = chat_move(said) or (None, "")
        if action is not Action.READ:
            steps.append((heard, f"DROP: {words[heard - 1]}" if action is Action.DROP and not text else said))
            says |= bool(text) and action is not Action.DROP
            ends |= heard == len(words) and action is not None
    return Plan(sorted(steps, key=lambda step: step[0]), translation, says and ends)


class SingleShot(Agent):
    """Its options are those of `Prompted`. With `explain`, the model gives a reason for each move, as in the paper.

    Where a plan falls short, the rest of the model's whole translation is said at the end, as a masked move.
    """

    causal = False

    def __init__(
        self,
        actions: str = "all",
        k: int = 1,
        explain: bool = False,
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
        self._explain = explain
        super().__init__(Chat(lambda _view, _actions: ""), self._prompter.actions, k, backend)

    @property
    def signature(self) -> str:
        task = self._prompter.specimen(self.actions)
        wording = prompts.numbered("a", "a"), prompts.plan([("a", "b")], "c"), prompts.only_translation("a", "de")
        return "single-shot@" + self._prompter.signature(self._rules(task), task, *wording)

    def prepare(self, stage: Stage) -> str:
        if not self.prepared:
            self._prompter.stand_on(stage)
        return super().prepare(stage)

    def __call__(self, turns: Turns) -> list[Move]:
        self.prepare(Stage())
        actions = self.actions & turns.actions
        rows = list(zip(turns.sentences, turns.views, turns.memories, strict=True))
        self._plan([row for row in rows if _PLAN not in row[2]], actions)
        return [self._next(memory[_PLAN], view, actions) for _, view, memory in rows]

    def _plan(self, rows: Sequence[tuple[Sentence, View, dict]], actions: Collection[Action]) -> None:
        assert self.backend is not None
        asks = [self._question(sentence, view, actions) for sentence, view, _ in rows]
        plans = [read_plan(reply, row[0].words) for row, reply in zip(rows, self.backend.reply(asks), strict=True)]
        # A local model's answer to this is constrained, so even a small one gives a translation.
        again = {
            at: Ask(
                asks[at].dialogue,
                prompts.only_translation(rows[at][0].source, rows[at][0].lang),
                (Option(prompts.TRANSLATION, "required"),),
                _most_tokens(rows[at][0]),
            )
            for at, plan in enumerate(plans)
            if not (plan.complete or plan.translation)
        }
        for at, reply in zip(again, self.backend.reply(list(again.values())), strict=True):
            plans[at].translation = read_plan(reply, rows[at][0].words).translation
        for (_, _, memory), ask, plan in zip(rows, asks, plans, strict=True):
            memory[_PLAN], memory[DIALOGUE] = plan, ask.dialogue

    def _question(self, sentence: Sentence, view: View, actions: Collection[Action]) -> Ask:
        prompter, words = self._prompter, sentence.words
        task, examples = prompter.task(view, actions), prompter.chosen(words, view)
        pairs, worked = ((), examples) if prompter.works else (examples, ())
        dialogue = Dialogue(prompter.instructions(self._rules(task), task, pairs, view.context))
        for example, shown in zip(worked, prompter.worked(worked, actions), strict=True):
            steps = [(then.words[-1], "".join(self.dialect.spell(move, then))) for then, move in shown]
            question = prompts.numbered(example.source, example.words)
            dialogue.turns.append((question, prompts.plan(steps, example.reference)))
        return Ask(
            dialogue,
            prompts.numbered(sentence.source, words),
            max_tokens=len(words) * (_TOKENS_A_STEP + _TOKENS_A_REASON * self._explain) + 2 * _most_tokens(sentence),
            enough=lambda text: bool(read_plan(text.rpartition("\n")[0], words).translation),
        )

    def _rules(self, task: prompts.Task) -> str:
        return prompts.single_shot(task, self.k, self._explain)

    def _next(self, plan: Plan, view: View, actions: Collection[Action]) -> Move:
        due = view.source_ended or len(view.words) >= self.k
        if due and plan.steps and plan.steps[0][0] <= len(view.words):
            move = self._move(plan.steps[0][1], view, actions)
            move = replace(move, final=move.final and plan.complete and len(plan.steps) == 1)
            idle = not (move.text or move.final or move.action is Action.DROP)
            if view.source_ended and (idle or not view.legal[move.action]):
                # A refused move ends the episode here, so it carries all that is still to be said.
                left = "" if plan.complete else _rest(plan.translation, view)
                return Move(Action.READ, left or self._unsaid(plan, view))
            del plan.steps[0]
            return move
        if not view.source_ended:
            return READ
        # READ is illegal here, so the rulebook counts it, and ends the episode with its text.
        return Move(Action.WRITE, final=True) if plan.complete else Move(Action.READ, _rest(plan.translation, view))

    def _unsaid(self, plan: Plan, view: View) -> str:
        moves = (self.dialect.move(said, view) for _, said in plan.steps)
        return join_target((one.text for one in moves if one and one.text), view.lang)


def _most_tokens(sentence: Sentence) -> int:
    return _TOKENS_A_UNIT * output_cap(len(sentence.words), sentence.lang)


def _rest(translation: str, view: View) -> str:
    """Nothing, if the translation revises what has been said."""
    return translation.removeprefix(view.output) if translation.startswith(view.output) else ""
