"""A text-to-text agent that was written for SimulEval, run unchanged by the Python of SimulEval's venv."""

import hashlib
import logging
import os
import shlex
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from simgym.core.actions import Action, Move
from simgym.core.episode import fallback
from simgym.core.errors import SimgymError
from simgym.core.text import append, split_units
from simgym.core.view import View
from simgym.envs.agents import Stage
from simgym.envs.turns import Turns
from simgym.runtime.children import ANSWERING, Child, WorkerError, python_of

VENV_VARIABLE = "SIMGYM_SIMULEVAL_VENV"
_MOST_CALLS_AFTER_THE_END = 2000
_OTHER_LOADERS = ("--agent-class", "--system-dir")
_OTHER_UNITS = (
    "the agent writes a punctuation mark as a word, or more than the output cap. Here such a mark joins the word "
    "before it and the surplus is cut, so the latency will differ from SimulEval's."
)

_log = logging.getLogger("simgym")


@dataclass
class _Dialogue:
    """The agent's replies on one sentence."""

    replies: list[dict[str, Any]] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return bool(self.replies) and self.replies[-1]["finished"]


class SimulEvalAgent:
    """`agent` is the file that `simuleval --agent` takes. Any other option goes to SimulEval as `--key value`, or as
    `--key` if it is true; `args` holds further arguments as they would be typed.

    As in SimulEval, the agent is called once for each source word, so a WRITE also reads, and after the last word until
    it finishes. It holds one sentence at a time. Where sentences take turns, it is led through the earlier calls again.
    """

    writes_text = True
    batch_size = 1

    def __init__(self, agent: str = "", venv: str = "", args: str = "", **options: Any) -> None:
        try:
            self._arguments = [word for option in options.items() for word in _as_typed(*option)] + shlex.split(args)
        except ValueError as error:
            raise SimgymError(f"The args of the policy 'simuleval' cannot be read: {error}.") from None
        self.signature = "simuleval"
        if agent:
            path = Path(agent).expanduser().absolute()
            try:
                self.signature = f"{path.name}@{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
            except OSError as error:
                raise SimgymError(f"Cannot read the SimulEval agent {agent}: {error.strerror}.") from None
            self._arguments += ["--agent", str(path)]
        elif not any(word.startswith(_OTHER_LOADERS) for word in self._arguments):
            raise SimgymError("The policy 'simuleval' needs agent=FILE.py, agent-class=NAME or system-dir=FOLDER.")
        self._name = f"The SimulEval agent {agent}".strip()
        self._python = _find_python(venv)
        self._device = "auto"
        self._child: Child | None = None
        self._held: _Dialogue | None = None
        self._warned: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_child": None, "_held": None}

    def prepare(self, stage: Stage) -> str:
        if stage.device != self._device:
            self.close()
            self._device = stage.device
        greeting = self._worker().greeting
        return f"simuleval@{greeting['version']}:{greeting['agent']}"

    def close(self) -> None:
        """End the worker and free its memory. Playing again starts another."""
        if self._child:
            self._child.stop()

    def __call__(self, turns: Turns) -> list[Move]:
        dialogues = [memory.setdefault("simuleval", _Dialogue()) for memory in turns.memories]
        return [self._move(view, dialogue) for view, dialogue in zip(turns.views, dialogues, strict=True)]

    def _move(self, view: View, dialogue: _Dialogue) -> Move:
        while not dialogue.finished and (view.source_ended or len(dialogue.replies) < len(view.words)):
            if len(dialogue.replies) - len(view.words) >= _MOST_CALLS_AFTER_THE_END:
                raise SimgymError(
                    f"{self._name} has not finished '{' '.join(view.words)[:60]}' after {_MOST_CALLS_AFTER_THE_END} "
                    "more calls. It must end each sentence with WriteAction(..., finished=True)."
                )
            self._take_up(view, dialogue)
            dialogue.replies.append(reply := self._call(view, len(dialogue.replies)))
            if reply["text"].strip():
                if append(view.output, reply["text"], view.lang, view.room)[1] != split_units(reply["text"], view.lang):
                    self._warn(_OTHER_UNITS)
                return Move(Action.WRITE, reply["text"], final=view.source_ended and dialogue.finished)
        return fallback(view)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning("simgym: warning: %s", message)

    def _take_up(self, view: View, dialogue: _Dialogue) -> None:
        """Bring the agent to where it was in this sentence. Its state may be anywhere, so it cannot be copied."""
        self._worker()
        if self._held is dialogue:
            return
        if dialogue.replies:
            self._warn("a SimulEval agent holds one sentence at a time, so --batch-size 1 is much faster.")
        self._held = None
        for call, reply in enumerate(dialogue.replies):
            if self._call(view, call) != reply:
                raise SimgymError(
                    f"{self._name} answers differently when it hears '{' '.join(view.words)[:60]}' again. "
                    "An agent that samples, or remembers other sentences, needs --batch-size 1."
                )
        self._held = dialogue

    def _call(self, view: View, call: int) -> dict[str, Any]:
        word = view.words[call] if call < len(view.words) else None
        last = view.source_ended and call >= len(view.words) - 1
        try:
            return self._worker().ask({"call": call, "word": word, "last": last})
        except WorkerError as error:
            raise SimgymError(f"{self._name} failed on '{' '.join(view.words)[:60]}': {error}") from None

    def _worker(self) -> Child:
        if self._child is None or not self._child.running:
            self._held = None
            device = [] if self._device == "auto" else ["--device", self._device]
            program = Path(__file__).with_name("simuleval_worker.py")
            try:
                self._child = Child(self._name, [self._python, ANSWERING, program, *device, *self._arguments])
            except WorkerError as error:
                raise SimgymError(f"{self._name} does not load under {self._python}: {error}") from None
            if (kind := self._child.greeting["kind"]) != "text-to-text":
                self.close()
                raise SimgymError(f"{self._name} is {kind}. Run it in SimulEval, and give its log to `simgym import`.")
        return self._child


def _as_typed(key: str, value: object) -> list[str]:
    return [f"--{key}"] if value is True else [f"--{key}={'false' if value is False else value}"]


def _find_python(venv: str) -> Path:
    if named := venv or os.environ.get(VENV_VARIABLE):
        python = python_of(Path(named).expanduser().absolute())
        if not python.exists():
            raise SimgymError(f"{named} is not a venv with SimulEval: there is no {python}.")
        return python
    if find_spec("simuleval") is None:
        raise SimgymError(
            f"SimulEval is not installed here. Name the venv that the agent runs in with venv=DIR or {VENV_VARIABLE}."
        )
    return Path(sys.executable)
