"""What an entry's traces show once they are replayed, and whether its `run.json` and `scores.json` say the same."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from simgym.core.actions import Action
from simgym.core.clock import Clock
from simgym.core.errors import SimgymError
from simgym.core.talk import whole_talks
from simgym.core.text import split_units
from simgym.core.trace import Trace
from simgym.data import fingerprint
from simgym.envs import ENV_ID, TALK_ENV_ID, TEXT_ENV_ID
from simgym.envs.talk_reward import sentence_lag_s
from simgym.envs.turns import action_set
from simgym.evaluation.board.evidence import Evidence
from simgym.evaluation.board.losses import losses
from simgym.evaluation.board.submission import Refused, Submission
from simgym.evaluation.report import report
from simgym.evaluation.run_folder import RUN, SCORES

_FASTEST = 3
"""Times the default interpreter's pace."""
_NOT_SCORES = ("notes", "signature", "scorers", "quality")


@dataclass(frozen=True)
class Facts:
    report: dict[str, Any]
    """Every score that needs no scorer."""
    clock: dict[str, Any]
    """Its fields, which a signature rounds."""
    has_references: bool
    as_written: bool
    lags_s: list[float]
    losses: Mapping[str, Sequence[Sequence[int]]]


def establish(submission: Submission, evidence: Evidence) -> Facts:
    """Refuses traces that are not a whole run, or not the run that the submission says they are."""
    signed = submission.signature
    if signed.env not in (ENV_ID, TEXT_ENV_ID, TALK_ENV_ID):
        raise Refused("signature", f"This release has no environment '{signed.env}'.")

    def replay() -> dict[str, Any]:
        traces = evidence.traces
        _check_sentences(traces, submission)
        _check_clock(traces, signed.env == TALK_ENV_ID)
        try:
            scores = report(traces, signature={"env": signed.env})
        except (SimgymError, ArithmeticError):
            raise Refused("clock", "Impossible clock: its times cannot be scored.") from None
        has_references = all(trace.sentence.reference.strip() for trace in traces)
        lags_s = [sentence_lag_s(trace) for trace in traces]
        clock = asdict(traces[0].clock)
        return vars(Facts(scores, clock, has_references, evidence.is_as_written(), lags_s, losses(traces)))

    stated = [signed.env, signed.languages, signed.data, submission.sentences]
    facts = Facts(**evidence.remembered("replay", stated, replay))
    if (clock := facts.report["signature"]["clock"]) != signed.clock:
        raise Refused("clock", f"Impossible clock: the traces ran on {clock}, and {RUN} says {signed.clock}.")
    allowed = {action.name for action in stated_actions(submission)}
    if others := [name for name, count in facts.report["actions"].items() if count and name not in allowed]:
        raise Refused("moves", f"The traces use {others[0]}, which is not among the actions in {RUN}.")
    return facts


def stated_actions(submission: Submission) -> frozenset[Action]:
    try:
        return action_set(submission.signature.actions)
    except SimgymError as error:
        raise Refused("signature", f"{RUN}: {error}") from None


def check_claims(submission: Submission, facts: Facts) -> None:
    """Refuses a `scores.json` that differs from the replay. A score that it leaves out or null is no claim."""
    claimed = submission.scores
    signature, scorers = claimed.get("signature"), claimed.get("scorers")
    if not (isinstance(signature, dict) and isinstance(scorers, list) and all(isinstance(s, str) for s in scorers)):
        raise Refused("unreadable", f"{SCORES} lacks its 'signature' or its 'scorers'.")
    for key, value in submission.signature.model_dump(exclude={"version"}).items():
        if signature.get(key, value) != value:
            raise Refused("signature", f"{SCORES} and {RUN} are not of one run: they differ in '{key}'.")
    recomputed = {key: value for key, value in facts.report.items() if key not in _NOT_SCORES}
    for key, said, found in _claims(claimed, recomputed):
        check_claim(key, said, found)
    if scorers and claimed.get("quality") not in (None, claimed.get(scorers[0])):
        raise Refused("scores", f"Edited scores: in {SCORES}, quality is not its {scorers[0]}.")


def check_claim(key: str, said: object, found: object, tolerance: float = 1e-6) -> None:
    if said is None or said == found:
        return
    if isinstance(said, int | float) and isinstance(found, int | float):
        if abs(said) < 1e300 and math.isclose(said, found, rel_tol=0, abs_tol=tolerance):
            return
        found = round(found, 6)
    raise Refused("scores", f"Edited scores: {key} is {json.dumps(said)[:40]} in {SCORES}; the traces give {found}.")


def _claims(claimed: Mapping[str, Any], found: Mapping[str, Any], place: str = "") -> Iterator[tuple[str, Any, Any]]:
    for key, value in found.items():
        if isinstance(value, dict) and isinstance(claimed.get(key), dict):
            yield from _claims(claimed[key], value, f"{place}{key}.")
        else:
            yield place + key, claimed.get(key), value


def _check_sentences(traces: Sequence[Trace], submission: Submission) -> None:
    indices, count = [trace.sentence.index for trace in traces], submission.sentences
    if len(present := {index for index in indices if 0 <= index < count}) < count:
        first = min(set(range(len(present) + 1)) - present) + 1
        raise Refused("sentences", f"Missing sentences: {count - len(present)} of {count}, such as number {first}.")
    if indices != list(range(count)):
        raise Refused("sentences", f"The traces are not the run's {count} sentences, once each and in order.")
    for trace in traces:
        sentence = trace.sentence
        if not trace.finished:
            raise Refused("sentences", f"Missing sentences: sentence {sentence.index + 1} stops before its end.")
        if (sentence.source_lang, sentence.lang) != submission.languages:
            raise Refused("corpus", f"Another corpus: sentence {sentence.index + 1} is in another language pair.")
    if (found := fingerprint(trace.sentence for trace in traces)) != submission.signature.data:
        raise Refused(
            "corpus",
            f"Another corpus: the traces' words, times and references have the hash {found}, "
            f"and {RUN} says {submission.signature.data}.",
        )


def _check_clock(traces: Sequence[Trace], talks: bool) -> None:
    clock, lang = traces[0].clock, traces[0].sentence.lang
    for trace in traces:
        number = trace.sentence.index + 1
        if trace.clock != clock:
            raise Refused("clock", f"Impossible clock: sentence {number} ran on another clock than the first.")
        if trace.busy_at_start_s and not talks:
            raise Refused("clock", f"Impossible clock: sentence {number} inherits a queue, in a run without talks.")
    if talks:
        try:
            whole_talks(traces)
        except SimgymError as error:
            raise Refused("clock", f"Impossible clock: {error}") from None
    if clock.computation_aware and not any(step.compute_s for trace in traces for step in trace.steps):
        raise Refused("clock", "Impossible clock: it is computation-aware, and no move took any time.")
    units = [unit for trace in traces for unit in split_units(trace.translation, lang)]
    usual = Clock().for_language(lang)
    if sum(map(clock.duration_s, units)) * _FASTEST < sum(map(usual.duration_s, units)):
        raise Refused("clock", f"Impossible clock: it speaks over {_FASTEST} times as fast as the default interpreter.")
