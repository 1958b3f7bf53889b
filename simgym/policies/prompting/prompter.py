"""The options that the prompted agents share, and the parts of a prompt that follow from them."""

import hashlib
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

from simgym.alignment import Aligner
from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.view import View
from simgym.envs.agents import Stage
from simgym.envs.turns import action_set
from simgym.llm import prompts
from simgym.policies.prompting.examples import ENCODER, Data, Examples, Retrieval
from simgym.policies.prompting.statistics import Statistics
from simgym.policies.prompting.worked import Shown, Worker

Show = Literal["pairs", "turns"]
PROMPTING_VERSION = 1
"""Part of a signature: raise it with any change to which examples are chosen, or to how they are worked."""
_SHOTS = 4


class Prompter:
    def __init__(
        self,
        actions: str,
        k: int,
        statistics: str | Path | None,
        examples: Data | None,
        shots: int | None,
        retrieval: Retrieval | None,
        show: Show | None,
        encoder: str | None,
        clusters: int | None,
        aligner: Aligner | None,
    ) -> None:
        if examples is None and (shots or retrieval or show):
            raise SimgymError("shots, retrieval and show need examples=CORPUS.")
        if retrieval != "clusters" and (encoder or clusters):
            raise SimgymError("encoder and clusters need retrieval=clusters.")
        if isinstance(aligner, str):
            raise SimgymError("An aligner can be given from Python only, as the result of load_aligner.")
        self.salami = actions == "salami"
        self.actions = action_set("read" if actions in ("none", "salami") else actions)
        self._statistics, self._origin = None if statistics is None else Statistics.read(statistics), statistics
        self.examples = None
        if examples is not None:
            self.examples = Examples(examples, shots or _SHOTS, retrieval or "static", encoder or ENCODER, clusters)
        self.works = show == "turns"
        self._worker = Worker(k, aligner)
        self._worked: dict[tuple[Sentence, frozenset[Action]], Shown] = {}
        self._settings = [k, self.works, self.examples and self.examples.signature, aligner and aligner.signature]

    @property
    def steady(self) -> bool:
        return self.examples is None or self.examples.retrieval == "static"

    def stand_on(self, stage: Stage) -> None:
        self._worker.stage = stage
        if self.examples:
            self.examples.stage = stage

    def task(self, view: View, actions: Collection[Action]) -> prompts.Task:
        return prompts.Task(view.source_lang, view.lang, actions, self.salami)

    def chosen(self, words: Sequence[str], view: View) -> tuple[Sentence, ...]:
        return self.examples.choose(words, view.context, view.source_lang, view.lang) if self.examples else ()

    def worked(self, examples: Sequence[Sentence], actions: Collection[Action]) -> list[Shown]:
        keys = [(example, frozenset(actions)) for example in examples]
        self._worked |= {key: self._worker(*key) for key in keys if key not in self._worked}
        return [self._worked[key] for key in keys]

    def instructions(self, rules: str, task: prompts.Task, examples: Sequence[Sentence], context: Sequence[str]) -> str:
        """What all episodes share comes first, so that a local model reads it once."""
        figures, parts = self._statistics, [rules]
        if figures and (figures.source_lang, figures.lang) != (task.source_lang, task.lang):
            raise SimgymError(
                f"{self._origin} has statistics for {figures.source_lang}-{figures.lang}, "
                f"not {task.source_lang}-{task.lang}."
            )
        parts.append(prompts.statistics(figures.of(task.actions) if figures else {}))
        parts.append(prompts.pairs(task, [(one.source, one.reference) for one in examples]))
        if Action.PRONOMINALIZATION in task.actions:
            parts.append(prompts.context(context))
        return "\n\n".join(filter(None, parts))

    def specimen(self, actions: Collection[Action]) -> prompts.Task:
        """A task on which the wording can be shown without a corpus."""
        pair = (self._statistics.source_lang, self._statistics.lang) if self._statistics else ("en", "de")
        return prompts.Task(*pair, actions, self.salami)

    def signature(self, rules: str, task: prompts.Task, *more: object) -> str:
        """A hash of the wording for `task`, the statistics, the examples' content, and every option."""
        example = [Sentence.from_text("a", "b", lang=task.lang, source_lang=task.source_lang)] if self.examples else []
        parts = [PROMPTING_VERSION, self.instructions(rules, task, example, ["c"]), self._settings, more]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
