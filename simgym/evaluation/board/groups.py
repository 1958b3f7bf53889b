"""From verified entries to groups that may be compared, each with its columns, systems and rankings."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from simgym.core.clock import Clock
from simgym.envs import TALK_ENV_ID
from simgym.evaluation.board.columns import MEASURED, scorer_column
from simgym.evaluation.board.evidence import replayed, verified_lines
from simgym.evaluation.board.model import Curve, Entry, Group, Metric, System, Track
from simgym.evaluation.board.naming import Ids, Name, name_all
from simgym.evaluation.board.options import BoardOptions
from simgym.evaluation.board.ranking import interval, on_front, rank_curves, rank_regimes
from simgym.evaluation.board.submission import printable, without_folders
from simgym.evaluation.board.verification import Verified
from simgym.evaluation.comparison import Point, Resamples


def make_groups(verified: Sequence[Verified], options: BoardOptions, ids: Ids) -> tuple[Group, ...]:
    alike: dict[tuple[object, ...], list[Verified]] = {}
    for one in verified:
        signed = one.submission.signature
        key = one.track, signed.languages, signed.data, json.dumps(one.facts.clock), signed.env == TALK_ENV_ID
        alike.setdefault((*key, signed.translator if one.track is Track.FIXED else ""), []).append(one)
    ordered = sorted(alike.values(), key=lambda some: (list(Track).index(some[0].track), -len(some), _title(some)))
    titles = [_title(members) for members in ordered]
    for detail in (lambda some: some[0].submission.signature.data, _translator_in_full):
        variants = Counter(title for title, _ in set(zip(titles, map(detail, ordered), strict=True)))
        titles = [f"{t} · {detail(some)}" if variants[t] > 1 else t for t, some in zip(titles, ordered, strict=True)]
    titles = [f"{t} ({titles[:at].count(t) + 1})" if t in titles[:at] else t for at, t in enumerate(titles)]
    return tuple(_group(members, title, options, ids) for members, title in zip(ordered, titles, strict=True))


def _group(members: Sequence[Verified], title: str, options: BoardOptions, ids: Ids) -> Group:
    first = members[0]
    signed, group_id = first.submission.signature, ids(first.track.value, first.submission.signature.languages)
    resamples = Resamples(first.submission.sentences, options.resamples)
    drawn = [_point(one, resamples) for one in members]
    metrics = _metrics(members, drawn)
    scorers = [metric for metric in metrics if metric.kind == "quality"]
    ranked_by = next((metric for metric in scorers if metric.key == options.rank_by), scorers[0])
    names = name_all([one.submission for one in members])
    front = on_front([(point["lag_s"][0], point[ranked_by.key][0]) for point in drawn])
    first_with = {one.digest: name for one, name in reversed(list(zip(members, names, strict=True)))}
    entries, points = [], {}
    for one, name, point, is_best in zip(members, names, drawn, front, strict=True):
        entry = _entry(one, name, ids(group_id, str(name)), point, metrics)
        same = () if first_with[one.digest] == name else (f"The same traces as {first_with[one.digest]}.",)
        entries.append(replace(entry, on_front=is_best, notes=entry.notes + same))
        points[entry.id] = point
    entries.sort(key=lambda entry: (entry.lag_s, entry.name))
    systems = systems_of(entries, ids, group_id)
    shared = {
        key: value for key, value in entries[0].signature.items() if all(e.signature[key] == value for e in entries)
    }
    return Group(
        group_id,
        title,
        first.track,
        _corpus_name(members),
        *first.submission.languages,
        first.submission.sentences,
        signed.env == TALK_ENV_ID,
        shared,
        metrics,
        ranked_by,
        tuple(entries),
        systems,
        rank_regimes(systems, points, ranked_by, options.regimes, ids, group_id),
        rank_curves(systems, points, ranked_by, options.curve_range, ids, group_id),
        _notes(members, ranked_by, scorers, options),
    )


def _point(one: Verified, resamples: Resamples) -> Point:
    point = {marks.judge.key: marks.draws(resamples) for marks in one.marks}
    point["lag_s"] = resamples.mean(one.facts.lags_s)
    for key, counts in one.facts.losses.items():
        lost, items = (resamples.mean(column) for column in zip(*counts, strict=True))
        if items[0]:
            point[key] = 100 * lost / np.where(items > 0, items, np.nan)
    return point


def _score(one: Verified, point: Point, key: str) -> float | None:
    if key in point:
        return float(point[key][0])
    report = one.facts.report
    return report.get("backlog", {}).get("mean_s") if key == "backlog_mean_s" else report.get(key)


def _metrics(members: Sequence[Verified], points: Sequence[Point]) -> tuple[Metric, ...]:
    first, rewarded = members[0], {key for one in members for key in one.submission.rewarded_with}
    metrics = [
        scorer_column(
            judge.key,
            judge.signature,
            judge.scorer.maximum,
            of_corpus=judge.overlap is not None,
            held_out=rewarded.isdisjoint((judge.key, judge.scorer.name, judge.scorer.signature.partition(":")[0])),
        )
        for judge in (marks.judge for marks in first.marks)
    ]
    for key, metric in MEASURED.items():
        if _score(first, points[0], key) is None:
            continue
        if key == "ter":
            metric = replace(metric, signature=first.facts.report["signature"][key], held_out=key not in rewarded)
        elif key in first.facts.losses:
            items = sum(items for _, items in first.facts.losses[key])
            metric = replace(metric, description=f"{metric.description} This corpus has {items}.")
        metrics.append(metric)
    return tuple(metrics)


def _entry(one: Verified, name: Name, entry_id: str, point: Point, metrics: Sequence[Metric]) -> Entry:
    lines = partial(verified_lines, one.submission.found.path, one.digest)
    signed = one.submission.signature.model_dump(exclude={"causal"})
    return Entry(
        entry_id,
        str(name),
        name.system,
        name.setting,
        name.seed,
        {metric.key: _score(one, point, metric.key) for metric in metrics},
        {key: found for key, draws in point.items() if (found := interval(draws))},
        one.facts.report["actions"],
        one.badges,
        {key: printable(without_folders(value), 400) for key, value in signed.items()},
        lambda: replayed(lines()),
        lines if one.facts.as_written else None,
        {"lag_s": one.facts.lags_s, **{marks.judge.key: marks.each for marks in one.marks}},
        notes=one.notes,
        folder=one.submission.found.path,
    )


def systems_of(entries: Sequence[Entry], ids: Ids, group_id: str) -> tuple[System, ...]:
    curves: dict[str, dict[str | None, list[Entry]]] = {}
    for entry in sorted(entries, key=lambda entry: (entry.system, len(entry.seed or ""), entry.seed or "")):
        curves.setdefault(entry.system, {}).setdefault(entry.seed, []).append(entry)
    return tuple(
        System(ids(group_id, "system", name), name, tuple(Curve(seed, tuple(some)) for seed, some in seeds.items()))
        for name, seeds in curves.items()
    )


def _corpus_name(members: Sequence[Verified]) -> str:
    """The builder's name for it where there is one, and else the commonest."""
    counts: Mapping[tuple[str, bool], int] = Counter(one.corpus for one in members)
    return max(counts, key=lambda corpus: (corpus[1], counts[corpus]))[0]


def _title(members: Sequence[Verified]) -> str:
    first = members[0]
    signed = first.submission.signature
    parts = [first.track.label, f"{_corpus_name(members)} {signed.languages}"]
    if first.track is Track.FIXED:
        parts.append(printable(signed.translator.partition("@")[0], 60))
    if signed.env == TALK_ENV_ID:
        parts.append("whole talks")
    usual = Clock().for_language(first.submission.languages[1]).signature
    if signed.clock != usual:
        mode, _, listed = signed.clock.partition(":")
        own, default = listed.split(","), usual.partition(":")[2].split(",")
        changed = [option for option in own if option not in default]
        # A signature leaves out the terms that are 0.
        changed += [f"{key}=0" for key in (option.partition("=")[0] for option in default) if f"{key}=" not in listed]
        parts.append(f"{mode} clock {','.join(changed)}".strip())
    return " · ".join(parts)


def _translator_in_full(members: Sequence[Verified]) -> str:
    return printable(members[0].submission.signature.translator) if members[0].track is Track.FIXED else ""


def _notes(
    members: Sequence[Verified], ranked_by: Metric, scorers: Sequence[Metric], options: BoardOptions
) -> tuple[str, ...]:
    first, notes = members[0], list(options.notes)
    if not any(one.corpus.checked for one in members):
        notes.append("The corpus is the one inside these entries. The builder did not give a copy to check it against.")
    if options.rank_by not in (None, ranked_by.key):
        notes.append(f"Ranked by {ranked_by.label}: {options.rank_by} needs references, which this corpus lacks.")
    if not ranked_by.held_out:
        unseen = ", ".join(metric.label for metric in scorers if metric.held_out) or "TER"
        notes.append(f"Some entries were rewarded with {ranked_by.label}, which ranks them. See also {unseen}.")
    lacking = {one.submission.signature.translator for one in members if one.lacked_translator}
    for signature in sorted(lacking) if first.track is Track.OPEN else ():
        notes.append(f"Runs of {printable(signature)} get a fixed track if the builder gives it with --translator.")
    if first.track is Track.FIXED and options.tolerance:
        notes.append(f"Up to {100 * options.tolerance:g}% of an entry's regenerated text moves were allowed to differ.")
    if first.facts.clock["computation_aware"]:
        notes.append("Computation times are each entry's own record, from its author's hardware.")
    if first.submission.signature.env == TALK_ENV_ID:
        notes.append("Sentences are resampled singly, but a talk's share a backlog: intervals of lag are too narrow.")
    return tuple(notes)
