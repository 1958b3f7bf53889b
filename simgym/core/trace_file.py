"""Traces as versioned JSONL, one a line. Reading replays each through the rulebook, so a line cannot lie about time."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from simgym.core.actions import Action, Move
from simgym.core.episode import Episode
from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.core.limits import check_line, read_bounded
from simgym.core.trace import Step, Trace

TRACE_FORMAT = 1
_MOVE_FIELDS = [field for field in fields(Move) if field.name != "action"]
_TIME_TOLERANCE_S = 1e-6
_SURROGATE = re.compile("[\ud800-\udfff]")


def dumps(trace: Trace) -> str:
    """One line of JSON, without its newline."""
    record = {
        "format": TRACE_FORMAT,
        "sentence": asdict(trace.sentence),
        "clock": asdict(trace.clock),
        "busy_at_start_s": trace.busy_at_start_s,
        "translation": trace.translation,
        "onsets": trace.onsets,
        "steps": [_step_record(step) for step in trace.steps],
    }
    return json.dumps(record, ensure_ascii=False)


def loads(line: str) -> Trace:
    """The trace on one line, checked against a replay of its moves."""
    check_line(line)
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise SimgymError(f"not valid JSON ({error.msg}, column {error.colno})") from None
    except (ValueError, RecursionError):
        raise SimgymError("not a simgym trace: a number is too long, or the nesting too deep") from None
    if not isinstance(record, dict) or "format" not in record or not isinstance(record.get("steps"), list):
        raise SimgymError("not a simgym trace: it needs the keys 'format' and 'steps'")
    if not isinstance(record["format"], int):
        raise SimgymError(f"'format' must be a whole number, not {record['format']!r}")
    if record["format"] != TRACE_FORMAT:
        raise SimgymError(f"trace format {record['format']!r} is not known to this release; upgrade simgym")
    try:
        stored = _adapter().validate_python({**record, "steps": [_nest_move(step) for step in record["steps"]]})
    except ValidationError as error:
        first = error.errors()[0]
        raise SimgymError(f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}") from None
    if not math.isfinite(stored.busy_at_start_s):
        raise SimgymError(f"busy_at_start_s must be finite, not {stored.busy_at_start_s}")
    if "\\u" in line and _SURROGATE.search(dumps(stored)):
        raise SimgymError("a text holds half of a character: an escape from \\ud800 to \\udfff stands alone")
    return _replayed(stored)


def write_traces(path: str | Path, traces: Iterable[Trace]) -> None:
    write_atomically(path, "".join(dumps(trace) + "\n" for trace in traces))


def read_traces(path: str | Path) -> list[Trace]:
    try:
        text = read_bounded(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SimgymError(f"{path}: a trace file must be UTF-8, as simgym wrote it") from None
    traces = []
    # Not splitlines: text may hold U+2028.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        if line.strip():
            try:
                traces.append(loads(line))
            except SimgymError as error:
                raise SimgymError(f"{path}, line {number}: {error}") from None
    return traces


@cache
def _adapter() -> TypeAdapter[Trace]:
    return TypeAdapter(Trace)


def _step_record(step: Step) -> dict[str, Any]:
    record: dict[str, Any] = {"action": step.move.action.name}
    record |= {
        field.name: value for field in _MOVE_FIELDS if (value := getattr(step.move, field.name)) != field.default
    }
    record |= {"heard": step.heard, "time_s": step.time_s, "units": step.units}
    if step.compute_s:
        record["compute_s"] = step.compute_s
    if step.asked is not None:
        record["asked"] = step.asked.name
    return record


def _nest_move(record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise SimgymError("each of 'steps' must be a JSON object")
    asked = None if record.get("asked") is None else Action.of(record["asked"])
    return {**record, "asked": asked, "move": {**record, "action": Action.of(record.get("action"))}}


def _replayed(stored: Trace) -> Trace:
    episode = Episode(stored.sentence, stored.clock, stored.busy_at_start_s)
    for number, said in enumerate(stored.steps, start=1):
        made = None if episode.done else episode.apply(said.move, asked=said.asked, compute_s=said.compute_s)
        if (
            made is None
            or (said.move, said.heard, said.units) != (made.move, made.heard, made.units)
            or not abs(said.time_s - made.time_s) <= _TIME_TOLERANCE_S
        ):
            raise SimgymError(f"step {number} ({said.move.action.name}) does not follow from the steps before it")
    replayed = episode.trace
    if stored.translation != replayed.translation:
        raise SimgymError("the translation is not the text that its moves commit")
    if len(stored.onsets) != len(replayed.onsets) or not all(
        abs(said - made) <= _TIME_TOLERANCE_S for said, made in zip(stored.onsets, replayed.onsets, strict=True)
    ):
        raise SimgymError("the onsets are not those that its moves and clock give")
    return replayed
