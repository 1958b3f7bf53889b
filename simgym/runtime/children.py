"""A resident worker, run by the Python of another venv, that answers each line of JSON with one of its own."""

import json
import os
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from simgym.core.errors import SimgymError

ANSWERING = Path(__file__).with_name("answering.py")
"""The worker's side: `python ANSWERING PROGRAM ARGUMENT...`."""


class WorkerError(Exception):
    """What went wrong inside a worker, in its own words."""


class WorkerEndedError(SimgymError):
    """The worker's process is gone. A negative `code` is the signal that killed it."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


def python_of(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


class Child:
    """`greeting` is what the worker says once it has loaded. Any failure ends it, so ask only while it is `running`."""

    def __init__(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        self._name = name
        # A file, because a pipe that nobody reads fills up and stalls the worker.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=env
            )
        except OSError as error:
            self._log.close()
            raise SimgymError(f"Cannot run {command[0]}: {error.strerror}.") from None
        self.pid, self._parent = self._process.pid, os.getpid()
        self.stop = weakref.finalize(self, _stop, self._process, self._log, self._parent)
        self.greeting = self.ask(None)

    @property
    def running(self) -> bool:
        """False in a forked copy of the parent, which must start a worker of its own."""
        return self.stop.alive and self._parent == os.getpid()

    def ask(self, request: Any) -> dict[str, Any]:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            if request is not None:
                with suppress(OSError):  # A dead worker shows as the end of its answers.
                    requests.write(json.dumps(request).encode() + b"\n")
                    requests.flush()
            if not (line := answers.readline()).endswith(b"\n"):
                raise self._obituary()
            answer = json.loads(line)
            if "error" in answer:
                raise WorkerError(answer["error"])
        except BaseException:
            # After an interrupt, a late answer would be taken for that of the next request.
            self.stop()
            raise
        return answer

    def _obituary(self) -> WorkerEndedError:
        code = self._process.wait()
        if code < 0:
            return WorkerEndedError(f"{self._name} was killed by signal {-code}.", code)
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2].removesuffix(".")
        return WorkerEndedError(f"{self._name} ended with exit code {code}{': ' if last else ''}{last}.", code)


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes], parent: int) -> None:
    """A forked copy of the `parent` process only closes its own ends."""
    if os.getpid() == parent:
        process.kill()
        process.wait()
    for file in (process.stdin, process.stdout, log):
        if file:
            with suppress(OSError):
                file.close()
