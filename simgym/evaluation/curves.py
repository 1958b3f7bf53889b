"""Quality against lag: reading a baseline's curve at another policy's lag, and drawing curves."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simgym.core.files import write_atomically
from simgym.evaluation.comparison import Point

Scores = Mapping[str, Any]
"""A report."""


def quality_at(curve: Iterable[Scores], lag_s: float, metric: str = "chrf") -> float | None:
    """The curve's quality at `lag_s`, on a line between its neighbours. None outside the curve: it is not extended."""
    lags, qualities = zip(*sorted((point["lag_s"], point[metric]) for point in curve), strict=True)
    return float(np.interp(lag_s, lags, qualities)) if lags[0] <= lag_s <= lags[-1] else None


def plot_curve(path: str | Path, title: str, curve: Sequence[Scores], name: str, others: Mapping[str, Scores]) -> None:
    """chrF against `lag_s` as a PNG: a line for the baseline called `name`, and a mark for each other policy."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*sorted((one["lag_s"], one["chrf"]) for one in curve), strict=True), "o-", color="0.5", label=name)
    for (label, scores), marker in zip(others.items(), "*s^Dv" * len(others), strict=False):
        axes.plot(scores["lag_s"], scores["chrf"], marker, markersize=15 if marker == "*" else 7, label=label)
    write_atomically(path, _finished(figure, "chrF", title))


def draw_curves(title: str, curves: Mapping[str, Sequence[Sequence[Point]]], metric: str, level: Point | None) -> bytes:
    """`metric` against lag as a PNG. Each name has a colour and one or more curves; `level` is offline's run."""
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    for number, (name, group) in enumerate(curves.items()):
        for at, curve in enumerate(group):
            xs, ys = zip(*sorted((point["lag_s"][0], point[metric][0]) for point in curve), strict=True)
            marker = "osD^vPX*"[number % 8]
            axes.plot(xs, ys, marker=marker, markersize=4, color=f"C{number}", label=None if at else name)
    if level is not None:
        axes.axhline(level[metric][0], color="0.3", linestyle=":", label=f"offline ({level['lag_s'][0]:.1f} s)")
    return _finished(figure, {"chrf": "chrF", "bleu": "BLEU"}.get(metric, metric), title)


def _finished(figure: Figure, quality: str, title: str) -> bytes:
    (axes,) = figure.axes
    axes.set(xlabel="lag_s (seconds)", ylabel=quality, title=title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
    figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
    return picture.getvalue()
