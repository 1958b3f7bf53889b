"""Rankings within regimes of lag and of whole curves, and the Pareto front."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from simgym.evaluation.board.model import Entry, Estimate, Metric, PairedTest, Ranking, Spread, Standing, System
from simgym.evaluation.board.naming import Ids
from simgym.evaluation.comparison import Point, estimate, p_value

_RANGE_STEP_S, _RANGE_WIDTH_S = 0.5, 2.0


class _Row(NamedTuple):
    system: str
    entries: tuple[Entry, ...]
    by_seed: Sequence[np.ndarray]
    """The draws of the ranked figure."""
    scores: Mapping[str, float | None]

    @property
    def draws(self) -> np.ndarray:
        return np.mean(self.by_seed, axis=0)


def on_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """For each lag and quality, whether no other point is at least as good in both and better in one."""
    return [not any(o != point and o[0] <= point[0] and o[1] >= point[1] for o in points) for point in points]


def interval(draws: np.ndarray) -> Estimate | None:
    found = estimate(draws)
    return found if found and all(map(math.isfinite, found)) else None


def rank_regimes(
    systems: Sequence[System],
    points: Mapping[str, Point],
    metric: Metric,
    bounds: Sequence[float],
    ids: Ids,
    group: str,
) -> tuple[Ranking, ...]:
    """In each regime, a system stands by the best entry of each seed that has one there. `points` go by entry id."""
    rankings = []
    for low, high in pairwise([None, *bounds, None]):
        rows, partly = [], []
        for system in systems:
            inside = [[one for one in curve.entries if _within(one.lag_s, low, high)] for curve in system.curves]
            best = tuple(max(some, key=lambda one: points[one.id][metric.key][0]) for some in inside if some)
            if best:
                rows.append(_Row(system.name, best, [points[one.id][metric.key] for one in best], _mean_scores(best)))
            if 0 < len(best) < len(inside):
                partly.append(f"{system.name} ({len(best)} of {len(inside)})")
        label = _regime_label(low, high)
        description = f"Each system's best {metric.label} at a {label}, as a mean over its seeds that have a run there."
        if partly:
            description += f" Only some seeds have one: {', '.join(partly)}."
        rankings.append(Ranking(ids(group, label), label, description, low, high, _standings(rows)))
    return tuple(rankings)


def rank_curves(
    systems: Sequence[System],
    points: Mapping[str, Point],
    metric: Metric,
    span: Sequence[float] | None,
    ids: Ids,
    group: str,
) -> Ranking:
    """Systems by `mean_quality`. One that has a seed with no run as quick as the range's start is left out."""
    low, high = span or _common_range(systems)
    rows, slow = [], []
    for system in systems:
        if _start_s(system) > low:
            slow.append(system.name)
            continue
        curves = [[points[entry.id] for entry in curve.entries] for curve in system.curves]
        entries = tuple(entry for curve in system.curves for entry in curve.entries)
        rows.append(_Row(system.name, entries, [mean_quality(curve, metric.key, low, high) for curve in curves], {}))
    description = f"The mean {metric.label} that a system can give within each lag_s from {low:g} to {high:g} s."
    if slow:
        description += f" Left out, for want of a run at {low:g} s or less: {', '.join(slow)}."
    return Ranking(ids(group, "whole curves"), "Whole curves", description, low, high, _standings(rows))


def mean_quality(curve: Sequence[Point], metric: str, low: float, high: float) -> np.ndarray:
    """In each draw, the mean height from `low` to `high` of the line through the curve's own Pareto points.

    The line is level after its last point, since a run that is quicker than it must be still serves.
    """
    lags, values = (np.array([point[key] for point in curve]).T for key in ("lag_s", metric))
    if len(curve) == 1:
        return values[:, 0]
    order = np.lexsort((-values, lags), axis=1)
    lags, values = np.take_along_axis(lags, order, 1), np.take_along_axis(values, order, 1)
    kept = np.diff(np.maximum.accumulate(values, axis=1), prepend=-np.inf) > 0
    knots = np.column_stack([np.full(len(lags), low), lags.clip(low, high), np.full(len(lags), high)])
    heights = np.array([np.interp(x, xs[k], ys[k]) for x, xs, ys, k in zip(knots, lags, values, kept, strict=True)])
    return (np.diff(knots) * (heights[:, 1:] + heights[:, :-1]) / 2).sum(axis=1) / (high - low)


def _start_s(system: System) -> float:
    return max(curve.entries[0].lag_s for curve in system.curves)


def _common_range(systems: Sequence[System]) -> tuple[float, float]:
    """It starts where every system with several settings has started; with none such, where the quickest has."""
    starts = [_start_s(system) for system in systems if any(len(curve.entries) > 1 for curve in system.curves)]
    low = math.ceil((max(starts) if starts else min(map(_start_s, systems))) / _RANGE_STEP_S) * _RANGE_STEP_S
    return low, low + _RANGE_WIDTH_S


def _within(lag_s: float, low: float | None, high: float | None) -> bool:
    return (low is None or low < lag_s) and (high is None or lag_s <= high)


def _regime_label(low: float | None, high: float | None) -> str:
    if low is None:
        return "lag_s of any length" if high is None else f"lag_s up to {high:g} s"
    return f"lag_s over {low:g} s" if high is None else f"lag_s of {low:g} to {high:g} s"


def _mean_scores(entries: Sequence[Entry]) -> dict[str, float | None]:
    given = {key: [value for one in entries if (value := one.scores[key]) is not None] for key in entries[0].scores}
    return {key: fmean(values) if values else None for key, values in given.items()}


def _standings(rows: Sequence[_Row]) -> tuple[Standing, ...]:
    rows = sorted(rows, key=lambda row: (-row.draws[0], row.scores.get("lag_s") or 0.0, row.system))
    figures = [row.draws[0] for row in rows]
    return tuple(
        Standing(
            figures.index(figures[at]) + 1,
            row.system,
            row.entries,
            _sure(row.draws),
            row.scores,
            _spread([float(draws[0]) for draws in row.by_seed]),
            _paired(row, rows[0]) if at else None,
            _paired(row, rows[at + 1]) if at + 1 < len(rows) else None,
        )
        for at, row in enumerate(rows)
    )


def _sure(draws: np.ndarray) -> Estimate:
    found = interval(draws)
    assert found is not None, "a quality has a value in every draw"
    return found


def _spread(figures: Sequence[float]) -> Spread | None:
    return Spread(len(figures), stdev(figures), min(figures), max(figures)) if len(figures) > 1 else None


def _paired(row: _Row, other: _Row) -> PairedTest:
    difference = row.draws - other.draws
    return PairedTest(other.system, _sure(difference), p_value(difference))
