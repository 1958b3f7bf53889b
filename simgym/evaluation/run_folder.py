"""The folder of one evaluation: it keeps each finished sentence, and guards them against other runs."""

import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.core.trace import Trace
from simgym.core.trace_file import dumps, loads
from simgym.runtime.folders import locked, writing_to

RUN_FORMAT = 1
RUN, JOURNAL, TRACES, SCORES = "run.json", "journal.jsonl", "traces.jsonl", "scores.json"
_SYNC_EVERY_S = 1.0
_SCORING = ("quality", "reward")
# Inside a JSON string a quote is escaped, so only a key can match.
_NOT_CAUSAL = re.compile(rb'"causal"\s*:\s*false')

_log = logging.getLogger("simgym")


class RunFolder:
    """`run.json` says which run this is. Traces gather in the journal, and move to `traces.jsonl` once all are there.

    `scores.json` comes last, so a folder that has it is complete. A description of a run has the keys `signature`,
    for all that its traces depend on, and `settings`.
    """

    def __init__(self, path: str | Path, *, overwrite: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._overwrite = overwrite
        self._journal: int | None = None
        self._synced_at = 0.0
        self._causal = True

    def check(self, description: Mapping[str, Any]) -> None:
        """Refuse now what `open` would refuse, as far as `description` is known. Nothing is made or changed."""
        with writing_to(self.path):
            nearest = next(path for path in (self.path, *self.path.absolute().parents) if os.path.lexists(path))
            if not nearest.is_dir():
                raise SimgymError(f"Cannot write the run to {self.path}: {nearest} is not a folder.")
            tempfile.TemporaryFile(dir=nearest).close()
        self._refuse_another(description)
        if (self.path / RUN).exists():
            with locked(self.path):
                pass

    @contextmanager
    def open(self, description: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for this run, alone."""
        with locked(self.path):
            self._refuse_another(description)
            with writing_to(self.path):
                # Before run.json changes, so that a crash cannot leave old traces under a new name.
                for name in (SCORES, TRACES, JOURNAL) if self._overwrite else ():
                    (self.path / name).unlink(missing_ok=True)
            write_atomically(self.path / RUN, _json({"kind": "eval", "format": RUN_FORMAT, **description}))
            self._causal = description["signature"].get("causal", True)
            try:
                yield
            finally:
                self._close_journal()

    def recover(self, belongs: Callable[[Trace], bool]) -> dict[int, Trace]:
        """The sentences that earlier attempts finished, by index. A line that fails its replay is left out."""
        traces = {}
        for path in (self.path / TRACES, self.path / JOURNAL):
            damaged = []
            with writing_to(self.path), suppress(FileNotFoundError), path.open("rb") as file:
                for number, line in enumerate(file, start=1):
                    trace = _parse(line)
                    if trace is not None and belongs(trace):
                        traces[trace.sentence.index] = trace
                    elif line.endswith(b"\n") and line.strip():
                        damaged.append(number)
            if damaged:
                _log.warning(
                    "simgym: warning: %s, line %d: not a trace of this run (%d in all). What is missing runs again.",
                    *(path, damaged[0], len(damaged)),
                )
        return traces

    def add(self, trace: Trace) -> None:
        """Once this returns, the trace survives the death of the process."""
        line = memoryview(self._line(trace))
        with writing_to(self.path, " The finished sentences are kept: the same command resumes."):
            if self._journal is None:
                self._journal = self._open_journal()
            while line:
                line = line[os.write(self._journal, line) :]
            if time.monotonic() - self._synced_at > _SYNC_EVERY_S:
                os.fsync(self._journal)
                self._synced_at = time.monotonic()

    def store_traces(self, traces: Iterable[Trace]) -> None:
        """Replace the journal by `traces.jsonl`, a line at a time so that no second copy is held in memory."""
        self._close_journal()
        scratch = self.path / f".{TRACES}.tmp"
        with writing_to(self.path, " The finished sentences are kept: the same command resumes."):
            try:
                with scratch.open("wb") as file:
                    file.writelines(map(self._line, traces))
                    file.flush()
                    os.fsync(file.fileno())
                scratch.replace(self.path / TRACES)
            finally:
                scratch.unlink(missing_ok=True)
            (self.path / JOURNAL).unlink(missing_ok=True)

    def store_scores(self, scores: Mapping[str, Any]) -> None:
        write_atomically(self.path / SCORES, _json(scores))

    def _line(self, trace: Trace) -> bytes:
        return (trace_line(trace, self._causal) + "\n").encode()

    def _open_journal(self) -> int:
        path = self.path / JOURNAL
        # Scores of a run that has new sentences to play are out of date.
        (self.path / SCORES).unlink(missing_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            whole, last = 0, b""
            for last in file:
                whole += len(last)
            if last and not last.endswith(b"\n"):
                if _parse(last) is None:
                    file.truncate(whole - len(last))
                else:
                    file.write(b"\n")
        return os.open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))

    def _close_journal(self) -> None:
        journal, self._journal = self._journal, None
        if journal is not None:
            with suppress(OSError):
                os.close(journal)

    def _refuse_another(self, description: Mapping[str, Any]) -> None:
        names = (RUN, JOURNAL, TRACES, SCORES)
        present = [name for name in names if os.path.lexists(self.path / name)]
        if (kind := self._read().get("kind", "eval")) != "eval":
            # As after `--policy DIR --out DIR`. Training cannot resume without its run.json.
            raise SimgymError(f"{self.path} holds a '{kind}' run, not an evaluation. Choose another --out.")
        if self._overwrite or not present:
            return
        remedy = "Choose another --out, or pass --overwrite to replace it."
        stored = self._stored()
        if stored is None:
            raise SimgymError(f"{self.path} holds a {present[0]} that is not from a known `simgym eval` run. {remedy}")
        if present == [RUN]:
            return  # That run finished no sentence, so nothing can be lost.
        if description.get("anonymous") or stored.get("anonymous"):
            raise SimgymError(
                f"{self.path} holds a run, and a policy object with no `signature` cannot be recognised. {remedy}"
            )
        entries = dict(description["signature"])
        entries.pop("causal", None)  # It follows from the others.
        # Traces do not depend on how they are scored, so only existing scores stand in the way of another scorer.
        scoring = {key: entries.pop(key, None) for key in _SCORING} if "translator" in entries else {}
        compared = [(key, stored["signature"].get(key), new) for key, new in entries.items()]
        compared += [("translator", stored["settings"].get("translator"), description["settings"]["translator"])]
        if SCORES in present:
            compared += [(key, stored["settings"].get(key), description["settings"][key]) for key in _SCORING]
            compared += [(key, stored["signature"].get(key), new) for key, new in scoring.items()]
        for key, old, new in compared:
            if old != new:
                rescore = " `simgym score` scores its traces anew." if key in _SCORING else ""
                raise SimgymError(
                    f"{self.path} holds a different run: its {key} is {old}, not {new}. {remedy}{rescore}"
                )

    def _read(self) -> dict[str, Any]:
        try:
            stored = json.loads((self.path / RUN).read_bytes())
        except (OSError, ValueError):
            return {}
        return stored if isinstance(stored, dict) else {}

    def _stored(self) -> dict[str, Any] | None:
        stored = self._read()
        ours = (stored.get("kind"), stored.get("format")) == ("eval", RUN_FORMAT)
        return stored if ours and all(isinstance(stored.get(key), dict) for key in ("signature", "settings")) else None


def trace_line(trace: Trace, causal: bool) -> str:
    """Each line of a run that is not causal says so, since lines get copied without `run.json`."""
    return dumps(trace) if causal else dumps(trace).removesuffix("}") + ', "causal": false}'


def marked_non_causal(traces: bytes) -> bool:
    """Whether any line of a trace file comes from a run that was not causal."""
    return _NOT_CAUSAL.search(traces) is not None


def _parse(line: bytes) -> Trace | None:
    try:
        return loads(line.decode("utf-8-sig"))
    except (SimgymError, UnicodeDecodeError):
        return None


def _json(value: Mapping[str, Any]) -> bytes:
    # A file name on the command line may hold bytes that are not UTF-8.
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
