"""The page: its fixed files, and the data that it opens with. That data holds no corpus text."""

import html
from dataclasses import fields, is_dataclass
from importlib.resources import files
from typing import Any

from simgym.envs.rendering import COLOURS
from simgym.evaluation.board.model import Board, Entry, Group, Metric
from simgym.evaluation.site.escaping import one_line
from simgym.evaluation.site.figures import Look, group_plots
from simgym.evaluation.site.tables import group_tables, published_table, refusals_table

_STATIC = files("simgym.evaluation.site") / "static"


def assets() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in _STATIC.iterdir() if file.name.endswith((".js", ".css"))}


def index_html(board: Board) -> str:
    return (_STATIC / "index.html").read_text(encoding="utf-8").replace("$title", html.escape(one_line(board.title)))


def board_data(board: Board, looks: dict[str, Look], *, episodes: bool) -> dict[str, Any]:
    """A stranger's words are never keys here: in a script, one named `__proto__` would not be data."""
    return {
        "version": board.version,
        "resamples": board.resamples,
        "episodes": episodes,
        "actions": [{"name": action.name, "colour": COLOURS[action]} for action in sorted(COLOURS)],
        "groups": [_group(group, looks) for group in board.groups],
        "published": [_sparse(published_table(published)) for published in board.published],
        "refused": _sparse(refusals_table(board.refused)),
    }


def _group(group: Group, looks: dict[str, Look]) -> dict[str, Any]:
    *rankings, entries, actions = map(_sparse, group_tables(group))
    bounds = {bound for regime in group.regimes for bound in (regime.low_s, regime.high_s) if bound}
    return {
        **{key: getattr(group, key) for key in ("id", "title", "source_lang", "lang", "sentences", "talks", "notes")},
        "track": {"label": group.track.label, "description": group.track.description},
        "signature": list(group.signature.items()),
        "metrics": [_sparse(metric) | {"higher_is_better": metric.higher_is_better} for metric in group.metrics],
        "ranked_by": group.ranked_by.key,
        "regime_bounds": sorted(bounds),
        "entries": [_entry(entry, group.metrics) for entry in group.entries],
        "systems": [
            {
                "name": system.name,
                **looks[system.name]._asdict(),
                "curves": [[entry.id for entry in curve.entries] for curve in system.curves],
            }
            for system in group.systems
        ],
        "tables": {"rankings": rankings, "entries": entries, "actions": actions},
        "figures": [{"id": plot.id, "title": plot.title} for plot in group_plots(group, looks)],
    }


def _entry(entry: Entry, metrics: tuple[Metric, ...]) -> dict[str, Any]:
    """`scores` and `intervals` are in the order of the metrics."""
    intervals = [entry.intervals.get(metric.key) for metric in metrics]
    return {
        **{key: getattr(entry, key) for key in ("id", "name", "system", "on_front", "notes")},
        "scores": [entry.scores[metric.key] for metric in metrics],
        "intervals": [interval and [interval.low, interval.high] for interval in intervals],
        "badges": _sparse(entry.badges),
        "signature": list(entry.signature.items()),
    }


def _sparse(value: Any) -> Any:
    """Dataclasses as dictionaries, less the fields that have their defaults."""
    if is_dataclass(value):
        own = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: _sparse(item) for field, item in own if item != field.default}
    return list(map(_sparse, value)) if isinstance(value, tuple) else value
