"""Running a suite: its steps, its rows, and then its board."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.data import Corpus, load_corpus
from simgym.envs.agents import AGENT
from simgym.envs.turns import action_set
from simgym.evaluation.board.build import build_board
from simgym.evaluation.board.model import Board
from simgym.evaluation.board.naming import Ids
from simgym.evaluation.board.options import BoardOptions
from simgym.evaluation.board.published import read_published
from simgym.evaluation.board.submission import LABELS
from simgym.evaluation.options import Options
from simgym.evaluation.runner import evaluate_each
from simgym.evaluation.suites.file import Suite
from simgym.evaluation.suites.plan import Plan, Step, Sweep
from simgym.metrics.scorers import load_scorers
from simgym.policies import load_policy
from simgym.runtime.clocks import load_clock

Prepare = Callable[[Step, Plan], None]


class SuiteRunner:
    """`machine` holds the fields of `Options` that change no result, such as `device` and `workers`."""

    def __init__(self, suite: Suite, plans: Sequence[Plan], **machine: Any) -> None:
        self._suite, self._plans, self._machine = suite, plans, machine
        self._translators: dict[str, None] = {}
        self._testable: dict[str, None] = {}

    def check(self) -> None:
        """Find, before any work, each mistake that shows without a model or a prepared file."""
        with _blaming(str(self._suite.path)):
            for path in BoardOptions(**self._board_settings()).published:
                read_published(path, Ids())
        for plan in self._plans:
            with _blaming(f"{self._suite.path}, {plan.pair}"):
                self._options(plan).check_scoring()
                if not plan.is_made(plan.data):
                    self._corpus(plan, plan.data)
            for sweep in plan.sweeps:
                with self._row(plan, sweep):
                    load_clock(sweep.options["clock"])
                    action_set(sweep.options["actions"])
                    for run in sweep.runs:
                        if not plan.is_made(run.spec):
                            load_policy(run.spec)

    def play(self, prepare: Prepare) -> None:
        """A step that several rows name runs once for each language pair."""
        for plan in self._plans:
            options, done = self._options(plan), set[Step]()
            # Before the steps, which may take hours: a gated scorer is the likeliest thing to fail.
            scorers = load_scorers(
                plan.quality, preset=options.preset, lang=plan.lang, device=options.device, cache=options.cache
            )
            for sweep in plan.sweeps:
                for step in (*plan.steps, *sweep.steps):
                    if step not in done:
                        prepare(step, plan)
                        done.add(step)
                with self._row(plan, sweep):
                    self._play(plan, sweep, replace(options, quality=scorers, system=sweep.name, **sweep.options))

    def board(self, notes: Sequence[str]) -> Board:
        """Of the suite's own runs. A folder that an earlier version of it left is not read."""
        folders = [run.folder for plan in self._plans for sweep in plan.sweeps for run in sweep.runs]
        testing = self._testable if self._suite.contents.unread_sentences else ()
        return build_board(
            folders, **self._board_settings(), notes=notes, translator=[*self._translators], unread_words=[*testing]
        )

    def _play(self, plan: Plan, sweep: Sweep, options: Options) -> None:
        if sweep.replay:
            options = replace(options, translator=f"reference:file={self._replayed(plan, sweep)}")
        evaluations = evaluate_each([(run.spec, run.folder) for run in sweep.runs], plan.data, options)
        for run, evaluation in zip(sweep.runs, evaluations, strict=True):
            write_atomically(run.folder / LABELS, tomli_w.dumps({"setting": run.setting}))
            signature = evaluation.scores["signature"]
            if signature["causal"]:
                self._testable[run.spec] = None
                if options.translator and signature["translator"].partition(":")[0] != AGENT:
                    self._translators[options.translator] = None

    def _replayed(self, plan: Plan, sweep: Sweep) -> Path:
        """The file for the `reference` translator, which wants a line also for each sentence past the limit."""
        assert sweep.replay
        own, theirs = self._corpus(plan, plan.data), self._corpus(plan, sweep.replay)
        if [one.words for one in theirs] != [one.words for one in own] or not theirs.has_references:
            raise SimgymError(f"{sweep.replay} must hold the sentences of {own.name}, in order, each with a reference.")
        lines = [one.reference for one in theirs] + [""] * own.left_out
        write_atomically(file := sweep.folder / "replayed.txt", "".join(f"{line}\n" for line in lines))
        return file

    def _corpus(self, plan: Plan, data: str) -> Corpus:
        return load_corpus(data, lang=plan.lang, source_lang=plan.source_lang, limit=self._suite.contents.limit)

    def _options(self, plan: Plan) -> Options:
        return Options(
            lang=plan.lang,
            source_lang=plan.source_lang,
            preset=plan.preset or "lite",
            quality=plan.quality,
            limit=self._suite.contents.limit,
            **self._machine,
        )

    def _board_settings(self) -> Mapping[str, Any]:
        contents, first, options = self._suite.contents, self._plans[0], self._options(self._plans[0])
        if any((plan.quality, plan.preset) != (first.quality, first.preset) for plan in self._plans):
            raise SimgymError("one board needs the same preset and scorers for every language pair.")
        return {
            **contents.model_dump(include={"title", "limit", "regimes", "curve_range", "tolerance"}),
            **{key: getattr(options, key) for key in ("preset", "quality", "device", "cache", "progress")},
            "data": list(dict.fromkeys(plan.data for plan in self._plans)),
            "published": list(dict.fromkeys(path for plan in self._plans for path in plan.published)),
            "unread_sentences": contents.unread_sentences or 1,
            "agent_model": first.model,
        }

    def _row(self, plan: Plan, sweep: Sweep) -> AbstractContextManager[None]:
        return _blaming(f"{self._suite.path}, row '{sweep.name}' of {plan.pair}")


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except SimgymError as error:
        raise SimgymError(f"{place}: {error}") from error
