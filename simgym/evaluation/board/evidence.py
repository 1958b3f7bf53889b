"""An entry's traces: replayed only when a check needs them, while each check's result is remembered by their hash."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import sacrebleu

from simgym.core.errors import SimgymError
from simgym.core.trace import Trace
from simgym.core.trace_file import dumps, loads
from simgym.core.version import VERSION
from simgym.evaluation.board.submission import Refused, read_file, unquoted
from simgym.evaluation.run_folder import TRACES, marked_non_causal, trace_line
from simgym.runtime.cache import open_cache

CHECKS_VERSION = 1
"""Part of the cache's keys. Raise it with any change to a check, to the rulebook or to a metric."""
_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)


class Evidence:
    def __init__(self, folder: Path, cache: bool) -> None:
        self.folder = folder
        self._content = read_file(folder, TRACES)
        self._cache = open_cache() if cache else None
        self.digest = hashlib.sha256(self._content).hexdigest()
        self.marked_non_causal = marked_non_causal(self._content)

    @cached_property
    def traces(self) -> list[Trace]:
        return replayed(_lines(self._content))

    def is_as_written(self) -> bool:
        """Whether each line is what simgym writes for its trace. The reader also takes other spellings of one."""
        lines = [line.strip() for line in _lines(self._content) if line.strip()]
        return all(line in (dumps(one), trace_line(one, False)) for line, one in zip(lines, self.traces, strict=True))

    def remembered(self, check: str, settings: Sequence[object], run: Callable[[], Any]) -> Any:
        """What `run` returns, as JSON would give it back. `settings` are all that it depends on besides the traces.

        The result lies in the builder's cache, where no entry can write.
        """
        namespace = f"leaderboard:{CHECKS_VERSION}|simgym={VERSION},sacrebleu={sacrebleu.__version__}|{check}"
        key = json.dumps([self.digest, *settings])
        if (text := self._cache.read(namespace, [key]).get(key) if self._cache else None) is None:
            result = run()
            try:
                text = json.dumps(result, allow_nan=False)
            except ValueError:
                raise Refused("clock", "Impossible clock: its times give scores that are not finite.") from None
            if self._cache:
                self._cache.write(namespace, {key: text})
        return json.loads(text)


def verified_lines(folder: Path, digest: str) -> list[str]:
    """The lines of the traces that had this hash."""
    try:
        content = read_file(folder, TRACES)
    except Refused:
        content = b""
    if hashlib.sha256(content).hexdigest() != digest:
        raise SimgymError(f"{folder / TRACES} has changed since it was verified. Build the board again.")
    return [line for line in _lines(content) if line.strip()]


def replayed(lines: Sequence[str]) -> list[Trace]:
    traces = []
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                traces.append(loads(line))
                if _SURROGATE.search(line):
                    dumps(traces[-1]).encode()  # Half of a pair is valid JSON, and is no text.
            except SimgymError as error:
                raise _refusal(f"{TRACES}, line {number}", str(error)) from None
            except (ValueError, RecursionError, ArithmeticError):
                raise Refused("unreadable", f"{TRACES}, line {number}: not a simgym trace.") from None
    return traces


def _lines(content: bytes) -> list[str]:
    try:
        # Not splitlines: text may hold U+2028.
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeDecodeError:
        raise Refused("unreadable", f"{TRACES} must be UTF-8, as simgym wrote it.") from None


def _refusal(place: str, fault: str) -> Refused:
    fault = fault.rstrip(".")
    if fault.startswith("step "):
        return Refused("clock", f"Impossible clock or move: {place}: {fault}.")
    if fault.startswith(("the onsets", "clock", "Computation time")):
        return Refused("clock", f"Impossible clock: {place}: {fault}.")
    if fault.startswith("the translation"):
        return Refused("text", f"Pasted text: {place}: {fault}.")
    return Refused("unreadable", f"{place}: {unquoted(fault) if fault.startswith('sentence') else fault}.")
