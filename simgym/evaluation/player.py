"""The part of an evaluation that holds the translator. It runs in this process, or once in each worker."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from simgym.core.actions import Action
from simgym.core.clock import Clock
from simgym.core.sentence import Sentence
from simgym.core.trace import Trace
from simgym.core.version import VERSION
from simgym.envs.agents import Stage, prepare, writes_text
from simgym.envs.rollout import rollout
from simgym.envs.turns import ALL_ACTIONS
from simgym.policies import load_policy
from simgym.runtime.devices import resolve_device
from simgym.runtime.parcels import Parcel
from simgym.translators import load_translator
from simgym.translators.base import check_corpus_size, is_causal

_CPU_BATCH, _GPU_BATCH = 128, 512


@dataclass(frozen=True)
class Job:
    turn: int
    """Which of the evaluation's policies this is."""
    policy: Any
    """A policy, or a `Parcel` with its spec."""
    sentences: Sequence[Sentence] = ()
    after: Sequence[Trace] = ()
    """The latest trace of each talk that the job takes up in the middle."""


@dataclass(frozen=True)
class Setup:
    """What the process that plays a job has loaded."""

    translator: str
    version: str
    batch_size: int = field(compare=False)
    causal: bool = True
    """Whether the translator is."""


@dataclass
class Player:
    translator: Any
    """A translator, or a `Parcel` with its spec. None if only agents play."""
    lang: str
    source_lang: str
    clock: Clock
    device: str
    batch_size: int | None
    """By default it goes by the device of the process that plays."""
    cache: bool
    folder: str | None = None
    """Where a worker looks for relative paths, if its machine has that folder."""
    actions: frozenset[Action] = ALL_ACTIONS
    talks: bool = False
    corpus_size: int | None = None
    """Before any limit."""
    stage: Stage = field(default_factory=Stage)
    _turn: int | None = field(default=None, init=False)
    _policy: Any = field(default=None, init=False)
    _translator: Any = field(default=None, init=False)
    _writer: Any = field(default=None, init=False)
    """The translator, or what stands in its place for an agent."""

    def __call__(self, job: Job) -> Iterator[Setup | Trace]:
        """The setup, then each trace as it finishes."""
        if job.turn != self._turn:
            self._load(job)
        batch_size = self.batch_size or (writes_text(self._policy) and getattr(self._policy, "batch_size", None))
        batch_size = batch_size or (_CPU_BATCH if resolve_device(self.device) == "cpu" else _GPU_BATCH)
        yield Setup(self._writer.signature, VERSION, batch_size, is_causal(self._writer))
        if job.sentences:
            yield from rollout(
                self._policy,
                job.sentences,
                self._writer,
                clock=self.clock,
                batch_size=batch_size,
                actions=self.actions,
                talks=self.talks,
                after=job.after,
            )

    def _load(self, job: Job) -> None:
        if self.folder is not None:
            with suppress(OSError):
                os.chdir(self.folder)
        self._policy = load_policy(job.policy.unpack()) if isinstance(job.policy, Parcel) else job.policy
        if writes_text(self._policy):
            gc.collect()  # The model of the agent before must be gone before this one's loads.
        self._writer = prepare(self._policy, self.stage) if writes_text(self._policy) else self._loaded_translator()
        self._turn = job.turn

    def _loaded_translator(self) -> Any:
        # An answer that is remembered from another run or another policy would cost this one no computation time.
        timed = self.clock.computation_aware
        if not isinstance(self.translator, Parcel):
            self._translator = self.translator
        elif self._translator is None or timed:
            self._translator = None
            self._translator = load_translator(
                self.translator.unpack(),
                lang=self.lang,
                source_lang=self.source_lang,
                device=self.device,
                cache=self.cache and not timed,
            )
        if self.corpus_size is not None:
            check_corpus_size(self._translator, self.corpus_size)
        return self._translator
