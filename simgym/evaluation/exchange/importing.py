"""An outside system's log as an ordinary run folder."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from simgym.core.clock import Clock
from simgym.core.errors import SimgymError
from simgym.core.talk import episode_after, talks_of
from simgym.core.trace import Trace
from simgym.core.version import VERSION
from simgym.data import load_corpus
from simgym.data.corpus import Corpus
from simgym.envs import TALK_ENV_ID, TEXT_ENV_ID
from simgym.envs.agents import AGENT
from simgym.evaluation.exchange.caveats import Caveats
from simgym.evaluation.exchange.commits import play_entry
from simgym.evaluation.exchange.matching import check_match
from simgym.evaluation.logs import Log, read_log
from simgym.evaluation.options import Options, name_of
from simgym.evaluation.report import add_latency, new_report, reference_free, report
from simgym.evaluation.rescoring import find_stored, holds_traces
from simgym.evaluation.run_folder import RunFolder
from simgym.evaluation.runner import Evaluation
from simgym.metrics import Delays, load_scorer, time_delays, word_delays
from simgym.runtime.clocks import load_clock

OUTSIDE = f"{AGENT}:outside"
"""Where a signature names the translator, that of an imported run starts with this."""

_CHANGES = {
    "rounded": "were committed within a source word or before it, and now wait for its end.",
    "retokenised": "have delays in other source tokens than the corpus's words, and were rounded up to whole words.",
    "capped": "ran ahead of the rulebook's output cap, and now wait for more source.",
    "held for a mark": "wait for the punctuation mark after them, which the system committed later as a word.",
    "after the end": "were committed after the last source word. lag_s, al_sec and the seconds with compute count "
    "that wait. Seconds without compute cannot, so they are left out, and a delay in words ends with the sentence.",
}


def import_log(
    log: str | Path,
    data: Any,
    *,
    lang: str,
    out: str | Path | None = None,
    source_type: str | None = None,
    **options: Any,
) -> Evaluation:
    """Play the commits of a SimulEval or OmniSTEval log on `data`, and score them. Its notes say what was approximated.

    `options` are fields of `Options`. The policy is named after the log's folder.
    """
    chosen, path = Options(lang=lang, **options), find_stored(Path(log).expanduser())
    if chosen.translator is not None or chosen.reward is not None or chosen.actions is not None:
        raise SimgymError("A log's moves are given, so its import takes no translator, actions or reward.")
    if holds_traces(path):
        raise SimgymError(f"{path} holds simgym's own traces, which need no import.")
    corpus = load_corpus(data, lang=lang, source_lang=chosen.source_lang, limit=chosen.limit)
    clock = load_clock(chosen.clock).for_language(corpus.lang)
    read = read_log(path, lang=corpus.lang, source_type=source_type)
    traces, caveats = traces_of(read, corpus, clock, talks=chosen.talks)
    name = path.resolve().parent.name or "outside"
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    played = {
        "env": TALK_ENV_ID if chosen.talks else TEXT_ENV_ID,
        "actions": "READ,WRITE",
        "policy": f"{name}@{digest}",
        "translator": f"{OUTSIDE}:log={read.tool},source={read.source_type}",
        "causal": read.causal,
    }
    specs = chosen.chosen_scorers()
    settings: dict[str, Any] = {"policy": name, "data": corpus.name, "limit": chosen.limit, "sentences": len(corpus)}
    settings |= {"timing": corpus.timing, "preset": str(chosen.preset), "translator": None, "reward": None}
    settings |= {"quality": list(map(name_of, specs)), "log": str(path)}
    signature = {**played, "languages": f"{corpus.source_lang}-{corpus.lang}", "data": corpus.fingerprint}
    signature |= {"clock": clock.signature, "version": VERSION}
    scorers = [load_scorer(spec, lang=corpus.lang, device=chosen.device, cache=chosen.cache) for spec in specs]
    left_out: list[str] = []
    if not corpus.has_references:
        scorers, left_out = reference_free(scorers)
        if left_out and chosen.quality:
            raise SimgymError(f"{left_out[0]} {corpus.name} has none. Choose another --quality, or leave it out.")
    signature["quality"] = " ".join(scorer.signature for scorer in scorers)
    description: dict[str, Any] = {"command": list(chosen.command), "settings": settings, "signature": signature}
    description |= {"entry": chosen.labels(), **asdict(caveats)}
    folder = None if out is None else RunFolder(out, overwrite=chosen.overwrite)
    if folder:
        folder.check(description)
    scores = report(traces, scorers, signature=played)
    caveats.qualify(scores)
    scores["notes"] += left_out
    if folder:
        with folder.open(description):
            folder.store_traces(traces)
            folder.store_scores(scores)
    return Evaluation(scores, traces, 0)


def traces_of(log: Log, corpus: Corpus, clock: Clock, *, talks: bool = False) -> tuple[list[Trace], Caveats]:
    """A trace for each sentence of the corpus, and each way in which they depart from the log."""
    if clock.mode != "causal":
        raise SimgymError("The paper's clock would move the log's commits to before their words end. Use causal.")
    if clock.computation_aware and any(delays.with_compute is None for delays in log.delays):
        raise SimgymError(f"{log.path} holds no elapsed times, which a computation-aware clock needs.")
    check_match(log, corpus)
    changes: Counter[str] = Counter()
    played: dict[int, Trace] = {}
    for talk in talks_of(corpus, corpus.name) if talks else [(sentence,) for sentence in corpus]:
        before = None
        for sentence in talk:
            at, episode = sentence.index, episode_after(before, sentence, clock)
            try:
                before = play_entry(
                    episode, log.sources[at], log.hypotheses[at], log.delays[at], log.target_unit, changes
                )
            except SimgymError as error:
                raise SimgymError(f"{log.path}, entry {at + 1}: {error}") from None
            played[at] = before
    traces = [played[sentence.index] for sentence in corpus]
    units = sum(len(trace.onsets) for trace in traces)
    notes = ["Imported from a log, whose delays are taken on trust. Speaking times come from simgym's clock."]
    notes += [f"{changes[key]} of {units} units {cause}" for key, cause in _CHANGES.items() if changes[key]]
    if log.source_type == "speech" and corpus.timing != "words":
        notes.append("The corpus does not time each word, so where its words end is estimated from their length.")
    if clock.computation_aware:
        notes += log.notes
    elif any(delays.with_compute for delays in log.delays):
        notes.append("The log's elapsed times are not used. --clock causal:computation_aware=true uses them.")
    waits = changes["after the end"] > 0
    return traces, Caveats((*notes, *_changed_latency(log, traces, clock, waits)), waits)


def _changed_latency(log: Log, traces: Sequence[Trace], clock: Clock, waits: bool) -> list[str]:
    """The log's own figures beside the traces', wherever the two differ."""

    def means(delays: Sequence[Delays]) -> dict[str, Any]:
        add_latency(result := new_report([]), delays, (), "reference")
        return result

    theirs = means(log.delays[: len(traces)])
    ours = means([(word_delays if log.source_type == "text" else time_delays)(trace) for trace in traces])
    compared = {} if waits else {theirs["latency_unit"]: (theirs, ours)}
    if clock.computation_aware and ours["with_compute"]:
        compared["ms with compute"] = theirs["with_compute"], ours["with_compute"]
    notes = []
    for unit, (old, new) in compared.items():
        figures = [
            f"{key.upper()} {_shown(old[key])} → {_shown(new[key])}"
            for key in ("al", "laal", "ap", "dal", "atd", "yaal")
            if _shown(old[key]) != _shown(new[key])
        ]
        notes += [f"From the log to this run, in {unit}: {', '.join(figures)}."] if figures else []
    if log.tool == "omnisteval":
        notes.append("The log's YAAL counts up to the recording's end, and this run's up to the sentence's.")
    return notes


def _shown(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"
