"""Measuring the statistics that a prompt gives for each action, and testing whether the model heeds them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.core.trace import Trace
from simgym.data import Corpus, load_corpus
from simgym.envs.turns import action_set
from simgym.evaluation.comparison import Resamples, estimate
from simgym.evaluation.options import Options
from simgym.evaluation.runner import Evaluation, evaluate_each
from simgym.metrics import al_sec
from simgym.policies import load_policy
from simgym.policies.prompting.statistics import EXTRA_ACTIONS, Figures, Statistics
from simgym.runtime.specs import parse_spec

STATISTICS, RESULT = "statistics.json", "result.json"
_PROMPTED = ("prompted", "single-shot")


def measure(policy: str, data: Any, out: Path, options: Options) -> Statistics:
    """Section 3.4 of the action-space paper: run `policy` with each of its actions alone, and with none.

    `out` gets a run folder for each, and the statistics.
    """
    name, given = _parsed(policy)
    if "statistics" in given:
        raise SimgymError("The statistics are measured on a prompt without any. Take statistics= out of --policy.")
    if not (actions := _actions_of(policy, options)):
        raise SimgymError(f"'{policy}' has no action besides READ and WRITE, so there is nothing to measure.")
    corpus = _corpus(data, options)
    runs = {}
    for label in ("none", *(action.name for action in actions)):
        runs[label] = _run(_spec(name, given | {"actions": label}), corpus, out / label.lower(), options).scores
    signature = runs["none"]["signature"]
    statistics = Statistics(
        source_lang=corpus.source_lang,
        lang=corpus.lang,
        actions={action.name: _figures(runs[action.name], action) for action in actions},
        baseline=_figures(runs["none"]),
        signature={key: signature[key] for key in ("policy", "translator", "data", "clock", "version")},
    )
    statistics.write(out / STATISTICS)
    return statistics


def sway(
    policy: str,
    data: Any,
    out: Path,
    options: Options,
    actions: Sequence[Action],
    *,
    sentences: int = 100,
    bleu_by: float = 5.0,
    al_by_s: float = 0.3,
) -> dict[str, Any]:
    """Appendix A.7: on the sentences with the highest AL, make one action look the best, and count its use.

    Each action is also made to look the worst. Sentences chosen for their lag tend to lag less under any other prompt,
    so only the difference between the two shows that the model follows the figures.
    """
    name, given = _parsed(policy)
    if "statistics" not in given:
        raise SimgymError("--policy needs statistics=FILE, which `simgym prompt statistics` writes.")
    statistics, allowed = Statistics.read(given["statistics"]), _actions_of(policy, options)
    shown = statistics.of(allowed)
    for action in actions:
        if action not in shown:
            listed = ", ".join(one.name for one in shown) or "none"
            raise SimgymError(f"The prompt has no statistics for {action.name}. It has them for: {listed}.")
    if not (sentences >= 1 and 0 <= bleu_by <= 100 and 0 <= al_by_s <= 100):
        raise SimgymError("The experiment needs 1 sentence or more, and changes of BLEU and AL from 0 to 100.")
    if "," in str(out):
        raise SimgymError(f"{out} has a comma in it, which a policy's spec cannot hold. Choose another --out.")
    whole = _run(policy, _corpus(data, options), out / "all", options)
    slowest = sorted(whole.traces, key=lambda trace: -al_sec(trace.sentence.word_ends, trace.onsets))[:sentences]
    chosen = [trace.sentence for trace in sorted(slowest, key=lambda trace: trace.sentence.index)]
    # Played again, so that every row is a run folder of the same sentences.
    baseline = _run(policy, chosen, out / "baseline", options)
    rows, resamples = [_row("baseline", baseline)], Resamples(len(chosen))
    for action in dict.fromkeys(actions):
        for label, sign in (("promoted", 1), ("demoted", -1)):
            changed = Figures(
                bleu=min(100, max(0, sign * (max(sign * bleu for bleu, _ in shown.values()) + bleu_by))),
                al_sec=sign * (min(sign * al_s for _, al_s in shown.values()) - al_by_s),
            )
            folder = out / f"{action.name.lower()}-{label}"
            file = folder.with_suffix(".json")
            made_up = {"actions": statistics.actions | {action.name: changed}, "signature": {"changed": action.name}}
            statistics.model_copy(update=made_up).write(file)
            run = _run(_spec(name, given | {"statistics": str(file)}), chosen, folder, options)
            more = [
                new - old for new, old in zip(_uses(run.traces, action), _uses(baseline.traces, action), strict=True)
            ]
            found = estimate(resamples.mean(more))
            assert found is not None
            change = {"mean": found.value, "low": found.low, "high": found.high}
            told = changed.model_dump(exclude_none=True)
            rows.append(_row(label, run) | {"action": action.name, "told": told, "more_uses_a_sentence": change})
    result = {
        "sentences": [sentence.index for sentence in chosen],
        "of": len(whole.traces),
        "scorers": baseline.scores["scorers"],
        "runs": rows,
        "notes": whole.scores["notes"],
        "signature": whole.scores["signature"],
    }
    write_atomically(out / RESULT, json.dumps(result, indent=2) + "\n")
    return result


def _run(spec: str, data: Any, out: Path, options: Options) -> Evaluation:
    """One policy at a time, since each holds a language model of its own."""
    (evaluation,) = evaluate_each([(spec, out)], data, replace(options, limit=None))
    return evaluation


def _corpus(data: Any, options: Options) -> Corpus:
    corpus = load_corpus(data, lang=options.lang, source_lang=options.source_lang, limit=options.limit)
    if not corpus.has_references:
        raise SimgymError(f"BLEU needs a reference for each sentence, and {corpus.name} lacks some.")
    return corpus


def _parsed(policy: str) -> tuple[str, dict[str, str]]:
    name, given = parse_spec(policy)
    if name not in _PROMPTED:
        raise SimgymError(f"--policy must be {' or '.join(_PROMPTED)}, with any options, not '{name}'.")
    return name, given


def _actions_of(policy: str, options: Options) -> list[Action]:
    agent: Any = load_policy(policy)
    return [action for action in EXTRA_ACTIONS if action in agent.actions & action_set(options.actions)]


def _spec(name: str, given: Mapping[str, str]) -> str:
    return f"{name}:" + ",".join(f"{key}={value}" for key, value in given.items())


def _figures(scores: Mapping[str, Any], action: Action | None = None) -> Figures:
    uses = None if action is None else scores["actions"][action.name]
    # sacreBLEU's perfect score is a rounding error above 100.
    return Figures(bleu=min(scores["bleu"], 100), al_sec=scores["al_sec"], uses=uses)


def _uses(traces: Sequence[Trace], action: Action) -> list[int]:
    return [trace.action_counts[action.name] for trace in traces]


def _row(setting: str, run: Evaluation) -> dict[str, Any]:
    keys = dict.fromkeys(("actions", "masked", "bleu", "chrf", "ter", *run.scores["scorers"], "al_sec", "lag_s"))
    return {"setting": setting} | {key: run.scores[key] for key in keys}
