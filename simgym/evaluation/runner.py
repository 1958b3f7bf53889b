"""Evaluating policies: check the input, play what is not yet played, and score it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from simgym.core.errors import SimgymError
from simgym.core.talk import talks_of
from simgym.core.trace import Trace
from simgym.core.version import VERSION
from simgym.data import load_corpus
from simgym.envs import ENV_ID, TALK_ENV_ID, TEXT_ENV_ID
from simgym.envs.agents import Stage, writes_text
from simgym.envs.turns import action_set
from simgym.evaluation.jobs import check_setup, jobs_left, pack_policy
from simgym.evaluation.options import Options, name_of
from simgym.evaluation.player import Job, Player, Setup
from simgym.evaluation.run_folder import RunFolder
from simgym.evaluation.scoring import Scoring
from simgym.evaluation.talks import unbroken
from simgym.evaluation.training_record import training_record
from simgym.policies import load_policy, policy_signature
from simgym.runtime.clocks import load_clock
from simgym.runtime.cluster import RayWorkers, ThisProcess, check_workers, open_workers
from simgym.runtime.parcels import Parcel, pack_code
from simgym.runtime.presets import load_preset
from simgym.translators.base import is_causal

Workers = ThisProcess[Job, Setup | Trace] | RayWorkers[Job, Setup | Trace]


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Any]
    """The object that `--json` prints and `scores.json` holds."""
    traces: list[Trace]
    """In the corpus's order."""
    resumed: int
    """How many of them came from the folder."""


def evaluate(
    policy: Any, data: Any = "sample", *, lang: str, out: str | Path | None = None, **options: Any
) -> Evaluation:
    """Run `policy`, a spec or an object, over `data`. `options` are the fields of `Options`.

    With `out`, each finished sentence is kept there at once, and the same call resumes.
    """
    (evaluation,) = evaluate_each([(policy, out)], data, Options(lang=lang, **options))
    return evaluation


def evaluate_each(runs: Sequence[tuple[Any, str | Path | None]], data: Any, options: Options) -> Iterator[Evaluation]:
    """Evaluate each policy into its folder, on one set of models. All are checked before any model loads."""
    bench = _Bench(data, options)
    entries = [bench.enter(turn, policy, out) for turn, (policy, out) in enumerate(runs)]
    scoring = Scoring(options, bench.corpus)
    with open_workers(
        bench.player(), workers=options.workers, address=options.ray, gpus=options.device != "cpu"
    ) as workers:
        # An agent holds its model, so each is let go once it has played.
        while entries:
            yield bench.run(entries.pop(0), workers, scoring)


def signed_policy(spec: str, policy: object) -> str:
    """How a run's signature names `policy`, which was loaded from `spec`."""
    own = getattr(policy, "signature", None)
    # Its own can tell what the hash of its code cannot, such as the weights that it reads.
    return policy_signature(spec) + (f" ({own})" if isinstance(own, str) else "")


@dataclass(frozen=True)
class _Entry:
    job: Job
    name: str
    description: dict[str, Any]
    folder: RunFolder | None
    causal: bool
    """Whether the policy and the clock are."""


class _Bench:
    """What the policies of one evaluation share."""

    def __init__(self, data: Any, options: Options) -> None:
        self.options = options
        self.corpus = load_corpus(data, lang=options.lang, source_lang=options.source_lang, limit=options.limit)
        # Without talks, each sentence is a talk of its own.
        corpus = self.corpus
        self.talks = talks_of(corpus, corpus.name) if options.talks else [(sentence,) for sentence in corpus]
        self.actions = action_set(options.actions)
        self.clock = load_clock(options.clock).for_language(self.corpus.lang)
        self.translator: Any = None
        load_preset(options.preset)
        if self.clock.computation_aware and hasattr(options.translator, "memo"):
            raise SimgymError(
                "Under a computation-aware clock, give the translator as a spec: "
                "the answers that a loaded one remembers would count as instant."
            )
        self.on_ray = check_workers(options.workers, options.ray)
        options.check_scoring()

    def enter(self, turn: int, policy: Any, out: str | Path | None) -> _Entry:
        name, is_spec = name_of(policy), isinstance(policy, str | os.PathLike)
        loaded: Any = load_policy(name if is_spec else policy)
        signed = signed_policy(name, loaded) if is_spec else name
        causal = is_causal(loaded) and self.clock.mode != "paper"
        has_signature = isinstance(getattr(loaded, "signature", None), str)
        corpus, options, is_agent = self.corpus, self.options, writes_text(loaded)
        if not is_agent:
            self.translator = options.chosen_translator(corpus.source_lang, corpus.lang)
        if is_spec and self.on_ray:
            loaded = pack_policy(name)
        description: dict[str, Any] = {
            "command": list(options.command),
            "settings": {
                "policy": name,
                "data": corpus.name,
                "limit": options.limit,
                "sentences": len(corpus),
                "timing": corpus.timing,
                "preset": str(options.preset),
                "translator": self._agent_model() if is_agent else name_of(self.translator),
                "quality": [name_of(scorer) for scorer in options.chosen_scorers()],
                "reward": None if options.reward is None else name_of(options.reward),
                **{key: getattr(options, key) for key in ("device", "cache", "workers", "ray")},
            },
            "signature": {
                "env": TALK_ENV_ID if options.talks else TEXT_ENV_ID if is_agent else ENV_ID,
                "actions": ",".join(action.name for action in sorted(self.actions)),
                "policy": signed,
                "languages": f"{corpus.source_lang}-{corpus.lang}",
                "data": corpus.fingerprint,
                "clock": self.clock.signature,
                "version": VERSION,
            },
        }
        if training := training_record(name, self._agent_model() if is_agent else None):
            description["training"] = training
        if labels := options.labels():
            description["entry"] = labels
        if not (is_spec or has_signature):
            description["anonymous"] = True
        folder = None if out is None else RunFolder(out, overwrite=options.overwrite)
        if folder is not None:
            folder.check(description)
        return _Entry(Job(turn, loaded), name, description, folder, causal)

    def player(self) -> Player:
        translator, corpus, options = self.translator, self.corpus, self.options
        if isinstance(translator, str):
            translator = pack_code(translator) if self.on_ray else Parcel(translator)
        folder = str(Path.cwd()) if self.on_ray else None
        return Player(
            translator,
            corpus.lang,
            corpus.source_lang,
            self.clock,
            options.device,
            options.batch_size,
            options.cache,
            folder,
            self.actions,
            options.talks,
            len(corpus) + corpus.left_out,
            # A remembered reply would cost no computation time.
            Stage(
                self._agent_model(),
                str(options.preset),
                options.device,
                options.cache and not self.clock.computation_aware,
            ),
        )

    def _agent_model(self) -> str | None:
        given = self.options.translator
        return os.fspath(given) if isinstance(given, str | os.PathLike) else None

    def run(self, entry: _Entry, workers: Workers, scoring: Scoring) -> Evaluation:
        *_, (_, setup) = workers.stream([entry.job])
        assert isinstance(setup, Setup)
        check_setup(setup, replace(setup, version=VERSION))
        signature = {**entry.description["signature"], "translator": setup.translator}
        signature["causal"] = entry.causal and setup.causal
        folder = entry.folder
        settings = {**entry.description["settings"], "batch_size": setup.batch_size}
        description = {**entry.description, "settings": settings, "signature": signature | scoring.signature}
        with folder.open(description) if folder else nullcontext():
            done = unbroken(self.talks, folder.recover(self._belongs)) if folder else {}
            resumed = len(done)
            jobs = jobs_left(entry.job, self.talks, done, workers.size, setup.batch_size, on_ray=self.on_ray)
            with _progress(entry.name, resumed, len(self.corpus), shown=self.options.progress) as advance:
                for _, item in workers.stream(jobs):
                    if isinstance(item, Setup):
                        check_setup(item, setup)
                    # A job that starts again may play differently, and a talk's later sentences follow the new attempt.
                    elif (old := done.get(item.sentence.index)) is None or (self.options.talks and old != item):
                        if folder:
                            folder.add(item)
                        done[item.sentence.index] = self._sharing_sentence(item)
                        advance(len(done))
            traces = [done[sentence.index] for sentence in self.corpus]
            if folder:
                folder.store_traces(traces)
            scores = scoring(traces, signature)
            if description.get("training", {}).get("data") == self.corpus.fingerprint:
                scores["notes"].append(f"{entry.name} was trained on this corpus, so these are not held-out scores.")
            if folder:
                folder.store_scores(scores)
        return Evaluation(scores, traces, resumed)

    def _belongs(self, trace: Trace) -> bool:
        index = trace.sentence.index
        known = 0 <= index < len(self.corpus) and trace.sentence == self.corpus[index]
        return known and trace.finished and trace.clock == self.clock

    def _sharing_sentence(self, trace: Trace) -> Trace:
        """A trace from a worker brings its own copy of the sentence."""
        return replace(trace, sentence=self.corpus[trace.sentence.index])


@contextmanager
def _progress(name: str, resumed: int, total: int, *, shown: bool) -> Iterator[Callable[[int], None]]:
    if not shown:
        yield lambda _: None
        return
    console = Console(stderr=True)
    if resumed:
        console.print(f"Resuming {escape(name)}: {resumed} of {total} sentences are done.", soft_wrap=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    with Progress("{task.description}", *columns, console=console, refresh_per_second=2) as bar:
        task = bar.add_task(escape(name), total=total, completed=resumed)
        yield lambda count: bar.update(task, completed=count)
