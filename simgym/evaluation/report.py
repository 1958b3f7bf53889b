"""The scores of a set of traces, or of another tool's log, as one JSON object."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from simgym.core.errors import SimgymError
from simgym.core.talk import carries_queue, whole_talks
from simgym.core.text import split_units
from simgym.core.trace import Trace
from simgym.core.version import VERSION
from simgym.data import fingerprint
from simgym.envs import TALK_ENV_ID
from simgym.envs.talk_reward import sentence_lag_s
from simgym.evaluation.talks import backlog_figures
from simgym.metrics import Delays, Scorer, al_sec, latency, time_delays, word_delays
from simgym.metrics.delays import NAMES, Length

_MOST_TER_UNITS = 500  # sacreBLEU's search for shifts takes minutes on a whole talk.
_KEYS = (
    *("sentences", "empty", "bleu", "chrf", "ter", "quality", "scorers", "al_sec", "lag_s", "latency_unit", *NAMES),
    *("yaal_undefined", "with_compute", "seconds", "seconds_with_compute", "actions", "masked", "notes", "signature"),
)
RESERVED_KEYS = {*_KEYS, "reward", "reward_parts", "backlog"}
_NOT_CAUSAL = (
    "Not causal: the policy, the translator or the clock uses words before they have been heard. "
    "No live system can be compared with these scores."
)


def report(
    traces: Sequence[Trace],
    scorers: Sequence[Scorer] = (),
    *,
    signature: Mapping[str, Any] | None = None,
    lowercase: bool = False,
    length: Length = "reference",
    ter: bool = True,
) -> dict[str, Any]:
    """Every score of finished traces. docs/metrics.md lists the keys.

    `signature` names what traces do not record, such as the policy. `lowercase` makes BLEU case-insensitive, `length`
    chooses whose length AL goes by, and `ter=False` saves the time of the slowest metric.
    """
    check_traces(traces)
    if as_talks := (signature or {}).get("env") == TALK_ENV_ID:
        whole_talks(traces)
    sentences = [trace.sentence for trace in traces]
    texts = [s.source for s in sentences], [t.translation for t in traces], [s.reference for s in sentences]
    result = new_report(texts[1], signature)
    result["signature"] |= {
        "data": fingerprint(sentences),
        "languages": f"{sentences[0].source_lang}-{sentences[0].lang}",
        "clock": " ".join(sorted({trace.clock.signature for trace in traces})),
    }
    add_quality(result, *texts, scorers, lang=sentences[0].lang, lowercase=lowercase, ter=ter)
    add_latency(result, [word_delays(t) for t in traces], [time_delays(t) for t in traces], length)
    result["al_sec"] = fmean(al_sec(trace.sentence.word_ends, trace.onsets) for trace in traces)
    result["lag_s"] = fmean(map(sentence_lag_s, traces))
    if as_talks or (carries_queue(traces) and all(sentence.talk for sentence in sentences)):
        result["backlog"] = backlog_figures(traces)
        if count := result["backlog"]["overlaps"]:
            result["notes"].append(f"{count} sentences overlap the one before, and wait until it has been interpreted.")
    if any(trace.clock.mode == "paper" for trace in traces):
        result["signature"]["causal"] = False
    if not result["signature"].get("causal", True):
        result["notes"].append(_NOT_CAUSAL)
    actions: Counter[str] = Counter()
    for trace in traces:
        actions.update(trace.action_counts)
    result["actions"] = dict(actions)
    result["masked"] = sum(step.asked is not None for trace in traces for step in trace.steps)
    return result


def check_traces(traces: Sequence[Trace], origin: Path | None = None) -> None:
    """Refuse what no report can be made of. `origin` is the file that they came from."""
    place = f"{origin}: " if origin else ""
    if not traces:
        raise SimgymError(f"{place}There are no traces to score.")
    if len(pairs := {f"{trace.sentence.source_lang}-{trace.sentence.lang}" for trace in traces}) > 1:
        raise SimgymError(f"{place}The traces mix {' and '.join(sorted(pairs))}. Score each language pair on its own.")
    for number, trace in enumerate(traces, start=1):
        if not trace.finished:
            raise SimgymError(f"{place}Trace {number} ('{trace.sentence.source[:40]}') stops before its episode's end.")


def reference_free(scorers: Sequence[Scorer]) -> tuple[list[Scorer], list[str]]:
    """The scorers that can do without references, and a note for each of the others."""
    notes = [f"No {scorer.name}: it needs references." for scorer in scorers if scorer.needs_reference]
    return [scorer for scorer in scorers if not scorer.needs_reference], notes


def new_report(hypotheses: Sequence[str], signature: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A report with every key, and null for every score."""
    return dict.fromkeys(_KEYS) | {
        "sentences": len(hypotheses),
        "empty": sum(not text.strip() for text in hypotheses),
        "scorers": [],
        "notes": [],
        "signature": {**(signature or {}), "version": VERSION},
    }


def add_quality(
    result: dict[str, Any],
    sources: Sequence[str],
    hypotheses: Sequence[str],
    references: Sequence[str],
    scorers: Sequence[Scorer],
    *,
    lang: str,
    lowercase: bool = False,
    ter: bool = True,
) -> None:
    """Fill in corpus BLEU, chrF and TER, and each scorer's mean."""
    from simgym.metrics.overlap import Bleu, Chrf, corpus_ter

    corpus_scores = {}
    if missing := sum(not text.strip() for text in references):
        result["notes"].append(f"No BLEU, chrF or TER: {missing} of {len(references)} sentences have no reference.")
    else:
        corpus_scores["bleu"] = Bleu(lang, lowercase).corpus(hypotheses, references)
        corpus_scores["chrf"] = Chrf().corpus(hypotheses, references)
        if ter and max(len(split_units(text, lang)) for text in references) > _MOST_TER_UNITS:
            result["notes"].append(f"No TER: a reference is longer than {_MOST_TER_UNITS} units.")
        elif ter:
            corpus_scores["ter"] = corpus_ter(hypotheses, references, lang)
    for name, (score, signed) in corpus_scores.items():
        result[name], result["signature"][name] = score, signed

    for scorer in scorers:
        score, signed = fmean(scorer(sources, hypotheses, references)), scorer.signature
        # BLEU and chrF are published for a corpus, never as a mean over sentences.
        if isinstance(inner := getattr(scorer, "inner", scorer), Bleu | Chrf):
            score, signed = inner.corpus(hypotheses, references)
        name, copy = scorer.name, 1
        taken = {*RESERVED_KEYS, *result, *result["signature"]}
        # A scorer shares a key only with the equal corpus score: two closures of one function have one signature.
        while name in taken and (name in result["scorers"] or result["signature"].get(name) != signed):
            copy += 1
            name = f"{scorer.name}_{copy}"
        result[name], result["signature"][name] = score, signed
        if not result["scorers"]:
            result["quality"], result["signature"]["quality"] = score, name
        result["scorers"].append(name)


def add_latency(result: dict[str, Any], delays: Sequence[Delays], timed: Sequence[Delays], length: Length) -> None:
    """Fill in the means over `delays` in their own unit, and over `timed` (ms, possibly none) in seconds."""
    if not all(each.reference_length for each in delays):
        length = "hypothesis"
    result |= _means(delays, length, with_compute=False) or {}
    result["latency_unit"] = delays[0].unit
    result["with_compute"] = _means(delays, length, with_compute=True)
    result["seconds"] = _in_seconds(_means(timed, length, with_compute=False))
    result["seconds_with_compute"] = _in_seconds(_means(timed, length, with_compute=True))
    result["signature"]["al_length"] = length


def _means(delays: Sequence[Delays], length: Length, *, with_compute: bool) -> dict[str, Any] | None:
    if not delays or (with_compute and any(each.with_compute is None for each in delays)):
        return None
    rows = [latency(each, length=length, with_compute=with_compute) for each in delays]
    means = {name: _mean(row[name] for row in rows) for name in NAMES}
    return means | {"yaal_undefined": sum(row["yaal"] is None for row in rows)}


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


def _in_seconds(means: dict[str, Any] | None) -> dict[str, Any] | None:
    if means is None:
        return None
    return means | {name: means[name] / 1000 for name in NAMES if name != "ap" and means[name] is not None}
