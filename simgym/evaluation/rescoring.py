"""Scoring what is stored, with no translator: a run folder, a trace file, or another tool's log."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from simgym.core.clock import Clock
from simgym.core.episode import replay
from simgym.core.errors import SimgymError
from simgym.core.limits import read_bounded
from simgym.core.talk import carries_queue, replay_talks
from simgym.core.trace import Trace
from simgym.data.decoding import read_lines
from simgym.envs.talk_reward import talk_reward
from simgym.evaluation.logs import Log
from simgym.evaluation.report import add_latency, add_quality, new_report
from simgym.evaluation.run_folder import JOURNAL, RUN, RUN_FORMAT, TRACES, marked_non_causal
from simgym.evaluation.talks import played_talks
from simgym.metrics import Scorer
from simgym.metrics.delays import Length
from simgym.metrics.scorers import SCORERS
from simgym.rewards import Reward
from simgym.runtime.specs import parse_spec

_STORED = (TRACES, "instances.log", "instances.resegmented.jsonl")
_HOW_IT_WAS_PLAYED = ("env", "actions", "policy", "translator")


@dataclass(frozen=True, slots=True)
class StoredRun:
    """What `run.json` adds to the traces beside it."""

    signature: Mapping[str, Any]
    quality: Sequence[str]
    origin: Path

    def scorer_specs(self) -> Sequence[str]:
        """The run's scorers. A folder may come from anyone, so one that starts other code has to be asked for."""
        for spec in self.quality:
            # Of a scorer that was passed as an object, the run has only the signature, which these marks show.
            if "@" in spec or "|" in spec or parse_spec(spec)[0] not in set(SCORERS.targets) - {"comet-worker"}:
                raise SimgymError(f"{self.origin} names the scorer '{spec}'. Pass it, or another, with --quality.")
        return self.quality


def find_stored(path: Path) -> Path:
    """`path` itself, or the traces or log in that folder."""
    if not path.is_dir():
        return path
    for name in _STORED:
        if (path / name).exists():
            return path / name
    if (path / JOURNAL).exists():
        raise SimgymError(f"{path} holds a run that has not finished. The same `simgym eval` command resumes it.")
    raise SimgymError(f"{path} holds none of {', '.join(_STORED)}.")


def holds_traces(path: Path) -> bool:
    """Whether the file starts as simgym's traces do. It need not be whole: its own reader says what is wrong."""
    first = next((line for line in read_lines(path, ()) if line.strip()), "")
    try:
        record = json.loads(first)
    except (ValueError, RecursionError):
        return path.name == TRACES
    return isinstance(record, dict) and "steps" in record and "prediction" not in record


def stored_run(traces_path: Path) -> StoredRun:
    path = traces_path.with_name(RUN)
    mark = {"causal": False} if marked_non_causal(read_bounded(traces_path)) else {}
    if traces_path.name != TRACES or not path.exists():
        return StoredRun(mark, (), path)
    try:
        stored = json.loads("\n".join(read_lines(path, ())))
        if stored.get("format", RUN_FORMAT) != RUN_FORMAT:
            raise SimgymError(f"{path} has format {stored['format']}, not {RUN_FORMAT}. Upgrade simgym to score it.")
        signed = stored["signature"]
        signature: dict[str, Any] = {key: str(signed[key]) for key in _HOW_IT_WAS_PLAYED if key in signed}
        if "causal" in signed:
            signature["causal"] = signed["causal"] is True
        quality = stored.get("settings", {}).get("quality") or []
        return StoredRun(signature | mark, [str(spec) for spec in quality], path)
    except (json.JSONDecodeError, TypeError, KeyError, AttributeError):
        raise SimgymError(f"{path} is damaged. Move it away to score the traces without it.") from None


def retime(traces: Sequence[Trace], clock: Clock) -> list[Trace]:
    """The same moves on another clock. The policy does not get to choose again, but a talk's queue is new."""
    if clock.computation_aware and not all(any(step.compute_s for step in trace.steps) for trace in traces):
        raise SimgymError("These traces hold no computation times. Run `simgym eval` with that --clock to take them.")
    return replay_talks(traces, clock) if carries_queue(traces) else [replay(trace, clock) for trace in traces]


def add_reward(result: dict[str, Any], traces: Sequence[Trace], reward: Reward) -> None:
    """Add the mean reward, and the mean of each of its parts."""
    scores = (talk_reward(reward, played_talks(traces)) if "backlog" in result else reward).score(traces)
    result["reward"] = fmean(score.total for score in scores)
    result["reward_parts"] = {part: fmean(score.parts[part] for score in scores) for part in reward.part_names}
    result["signature"]["reward"] = reward.signature


def with_sources(log: Log, path: Path) -> Log:
    """The log with the source text in `path`, one line for each of its own."""
    sources = tuple(line.strip() for line in read_lines(path, ()))
    if len(sources) != len(log.hypotheses):
        raise SimgymError(f"{path} has {len(sources)} lines, but {log.path} has {len(log.hypotheses)} entries.")
    return replace(log, sources=sources)


def log_report(
    log: Log, scorers: Sequence[Scorer] = (), *, lowercase: bool = False, length: Length = "reference", ter: bool = True
) -> dict[str, Any]:
    """`report` for a log. It has no word times and no moves, so `al_sec`, `lag_s` and `actions` are null."""
    for scorer in scorers:
        if getattr(scorer, "needs_source", True) and not all(log.sources):
            raise SimgymError(
                f"The scorer '{scorer.name}' needs the source text, which {log.path} does not hold. "
                "Pass --source with a file of transcripts, one line for each entry."
            )
    data = json.dumps([log.sources, log.references, [each.source_length for each in log.delays]])
    signature = {
        "log": f"{log.tool}:source={log.source_type},unit={log.target_unit}",
        "data": hashlib.sha256(data.encode()).hexdigest()[:12],
        "languages": f"und-{log.lang}",
    }
    result = new_report(log.hypotheses, signature)
    result["notes"] += log.notes
    add_quality(
        result, log.sources, log.hypotheses, log.references, scorers, lang=log.lang, lowercase=lowercase, ter=ter
    )
    add_latency(result, log.delays, log.delays if log.source_type == "speech" else (), length)
    return result
