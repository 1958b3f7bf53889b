"""Any COMET model, scored by unbabel-comet itself in a resident subprocess."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError
from simgym.metrics.comet.files import ModelFiles
from simgym.metrics.comet.tokens import warn_of_cut
from simgym.metrics.comet.venv import VARIABLE, venv_folder, venv_python
from simgym.runtime.children import ANSWERING, Child, WorkerEndedError, WorkerError
from simgym.runtime.devices import resolve_device
from simgym.runtime.memo import Memo

Triple = tuple[str, str, str]

# From these, Lightning would take the worker for one rank of its parent's job.
_JOB_VARIABLES = ("SLURM_", "TORCHELASTIC_", "OMPI_", "PMI_", "LOCAL_RANK", "RANK", "WORLD_SIZE")


def comet_worker(
    model: str = "Unbabel/wmt22-comet-da",
    reference: bool | None = None,
    batch_size: int = 16,
    name: str = "comet-worker",
    device: str = "auto",
    cache: bool = True,
) -> "CometWorker":
    return CometWorker(model, reference=reference, batch_size=batch_size, name=name, device=device, cache=cache)


_Scored = tuple[float, str, int]
"""A score, a text of it that was cut if there is one, and the limit in tokens."""


class CometWorker:
    """A model that can do with or without references (XCOMET) needs them, unless `reference` is false.

    A copy, a pickle or a forked process starts a worker of its own when it first needs one.
    """

    maximum = 1.0

    def __init__(
        self,
        model: str,
        *,
        reference: bool | None = None,
        batch_size: int = 16,
        name: str = "comet-worker",
        device: str = "auto",
        cache: bool = True,
    ) -> None:
        if batch_size < 1:
            raise SimgymError(f"The batch_size of comet-worker must be at least 1, not {batch_size}.")
        _require_venv()
        device = resolve_device(device)
        files = ModelFiles(model)
        self._arguments = (str(files.checkpoint), device, str(batch_size))
        with files.loading("The worker reads only complete checkpoints of unbabel-comet's own classes."):
            self._process: Child | None = _start(self._arguments)
        loaded = self._process.greeting
        self.needs_reference: bool = loaded["takes_reference"] if reference is None else reference
        if not loaded["requires_reference"] <= self.needs_reference <= loaded["takes_reference"]:
            self.close()
            raise SimgymError(f"The COMET model '{model}' cannot score with{'' if reference else 'out'} references.")
        self.name = name
        self.signature = (
            f"comet-worker:model={files.signature},encoder={loaded['encoder']},"
            f"reference={str(self.needs_reference).lower()},unbabel-comet={loaded['library']}"
        )
        self.memo: Memo[Triple, _Scored] = Memo(f"{self.signature},with-cuts", self._compute, persistent=cache)

    def __call__(self, sources: Sequence[str], hypotheses: Sequence[str], references: Sequence[str]) -> list[float]:
        used = references if self.needs_reference else [""] * len(hypotheses)
        scored = self.memo(list(zip(sources, hypotheses, used, strict=True)))
        if cut := [text for _, text, _ in scored if text]:
            warn_of_cut(cut, scored[0][2])
        return [score for score, _, _ in scored]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_process": None}

    @property
    def pid(self) -> int | None:
        """The worker's process id, while there is one."""
        return self._process.pid if self._process and self._process.running else None

    def close(self) -> None:
        """End the worker and free its memory. Scoring again starts another."""
        if self._process:
            self._process.stop()
        self._process = None

    def _compute(self, triples: Sequence[Triple]) -> list[_Scored]:
        keys = ("src", "mt", "ref") if self.needs_reference else ("src", "mt")
        try:
            if self._process is None or not self._process.running:
                self._process = _start(self._arguments)
            with _with_advice():
                answer = self._process.ask([dict(zip(keys, triple, strict=False)) for triple in triples])
        except WorkerError as error:
            raise SimgymError(f"The COMET worker failed: {error}") from None
        cuts = [next((text for text in triple if text in answer["cut"]), "") for triple in triples]
        return [(score, cut, answer["limit"]) for score, cut in zip(answer["scores"], cuts, strict=True)]


def _start(arguments: Sequence[str]) -> Child:
    """A running `serve.py` that has loaded its model."""
    _require_venv()
    env = {key: value for key, value in os.environ.items() if not key.startswith(_JOB_VARIABLES)}
    program = Path(__file__).with_name("serve.py")
    with _with_advice():
        return Child("The COMET worker", [venv_python(), "-I", ANSWERING, program, *arguments], env)


@contextmanager
def _with_advice() -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        if not str(error).startswith(("ModuleNotFoundError", "ImportError")):
            raise
        raise SimgymError(f"The venv {venv_folder()} is incomplete ({error}). Run `simgym comet setup`.") from None
    except WorkerEndedError as error:
        if error.code == -9:
            raise SimgymError(f"{error} If memory ran out, lower its batch_size or take a smaller model.") from None
        raise SimgymError(f"{error}{' Try `simgym comet setup`.' if error.code >= 0 else ''}") from None


def _require_venv() -> None:
    if not venv_python().exists():
        raise SimgymError(
            f"The COMET worker is not set up: there is no venv at {venv_folder()}. "
            f"Run `simgym comet setup`, or set {VARIABLE} to a venv that has unbabel-comet."
        )
