"""A board's tables as values. The page and the Markdown, CSV and LaTeX files all show these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from simgym.core.actions import Action
from simgym.evaluation.board.model import (
    Entry,
    Estimate,
    Group,
    Metric,
    PairedTest,
    Published,
    Ranking,
    Refusal,
    Standing,
)

_STATES_WORST_FIRST = ("failed", "not-run", "claimed", "passed")


@dataclass(frozen=True)
class Column:
    label: str
    kind: Literal["text", "number", "check"] = "number"
    better: Literal["high", "low", ""] = ""
    hint: str = ""
    intervals: bool = False
    """Show the cells' intervals. CSV holds them in any case."""
    action: str = ""
    """The action that the column counts."""


@dataclass(frozen=True)
class Cell:
    text: str = ""
    value: float | None = None
    bounds: tuple[float, float] | None = None
    interval: str = ""
    """`bounds`, rounded."""
    bold: bool = False
    hint: str = ""
    entry: str = ""
    """The id of the entry that the text names."""


@dataclass(frozen=True)
class Row:
    cells: tuple[Cell, ...]
    system: str = ""
    entries: tuple[str, ...] = ()
    """The id of the entry whose episodes explain the row and, in a ranking, that of its rival."""


@dataclass(frozen=True)
class Table:
    id: str
    title: str
    note: str
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    context: str = ""
    """What a reader must know where the table stands alone, as in a paper."""


def group_tables(group: Group) -> list[Table]:
    rankings = [ranking_table(group, ranking) for ranking in (*group.regimes, group.whole_curves)]
    return [*rankings, entries_table(group), actions_table(group)]


def ranking_table(group: Group, ranking: Ranking) -> Table:
    standings, metric = ranking.standings, group.ranked_by
    whole = ranking is group.whole_curves
    parts = [
        (Column("Rank", better="low"), [_number(one.rank, 0) for one in standings]),
        (Column("System", "text"), [Cell(one.system) for one in standings]),
        (
            replace(_column(metric, intervals=True), label=f"Mean {metric.label}" if whole else metric.label),
            _with_best([_number(one.quality.value, metric.decimals, one.quality) for one in standings], metric),
        ),
        *_spread(standings, metric),
        (Column("Setting", "text"), [] if whole else [_setting(one) for one in standings]),
        *_tests([one.against_best for one in standings], metric),
        (
            Column("p, next", hint="A paired, two-sided test against the next system in this ranking."),
            [_p_value(one.against_next) for one in standings],
        ),
        *(
            (_column(other), _with_best([_number(s.scores.get(other.key), other.decimals) for s in standings], other))
            for other in group.metrics
            if other.key != metric.key and (other.kind != "latency" or other.key == "lag_s")
        ),
        *_checks([one.entries for one in standings], {"failed"}),
    ]
    rows = [Row((), one.system, _duel(one, standings)) for one in standings]
    return _table(ranking.id, ranking.label, ranking.description, parts, rows, group)


def entries_table(group: Group) -> Table:
    entries, headline = group.entries, (group.ranked_by.key, "lag_s")
    parts = [
        _names(entries),
        *(
            (
                _column(metric, intervals=metric.key in headline),
                _with_best([_score(entry, metric) for entry in entries], metric),
            )
            for metric in sorted(group.metrics, key=lambda metric: metric.key not in headline)
        ),
        (
            Column("Front", "text", hint=f"On the Pareto front of {group.ranked_by.label} and lag."),
            [Cell("yes" if entry.on_front else "") for entry in entries],
        ),
        *_checks([[entry] for entry in entries], {"failed", "not run", "claimed"}),
    ]
    note = "Every score was recomputed from the entry's traces."
    return _table(f"{group.id}-entries", "All entries", note, parts, _entry_rows(entries), group)


def actions_table(group: Group) -> Table:
    entries = group.entries
    scores = [metric for metric in group.metrics if metric.key in (group.ranked_by.key, "lag_s")]
    parts = [
        _names(entries),
        *((_column(metric), [_number(e.scores[metric.key], metric.decimals) for e in entries]) for metric in scores),
        *(
            (Column(name, action=name), [_rate(entry.actions[name], group.sentences) for entry in entries])
            for name in Action.__members__
        ),
    ]
    note = "Moves per sentence, as they took effect."
    return _table(f"{group.id}-actions", "Use of each action", note, parts, _entry_rows(entries), group)


def side_by_side_table(id: str, title: str, note: str, entries: Sequence[tuple[Entry, Group]]) -> Table:
    """Entries of one corpus in a given order. They may be of several groups, so nothing is marked as the best."""
    metrics = {metric.key: metric for _, group in entries for metric in group.metrics if metric.kind != "loss"}
    keys = dict.fromkeys((*(key for key in ("bleu", "chrf", "ter") if key in metrics), *metrics))
    parts = [
        (Column("System", "text"), [Cell(entry.system) for entry, _ in entries]),
        (Column("Setting", "text"), [Cell(entry.setting) for entry, _ in entries]),
        (Column("Seed", "text"), [Cell(entry.seed or "") for entry, _ in entries]),
        *((_column(metrics[key]), [_score(entry, metrics[key]) for entry, _ in entries]) for key in keys),
        (Column("Track", "text"), [Cell(group.track.label) for _, group in entries]),
    ]
    return _table(id, title, note, parts, _entry_rows([entry for entry, _ in entries]))


def published_table(published: Published) -> Table:
    def cells(column: str) -> list[Cell]:
        values = [row.scores.get(column) for row in published.rows]
        decimals = max((len(f"{value:f}".rstrip("0").partition(".")[2]) for value in values if value), default=0)
        return [_number(value, decimals) for value in values]

    parts = [(Column("System", "text"), [Cell(row.system) for row in published.rows])]
    parts += [(Column(column), cells(column)) for column in published.columns]
    note = f"As published, and not verified here. Source: {published.source.rstrip('.')}. {published.note}".strip()
    return _table(published.id, f"Published: {published.title}", note, parts, [Row(())] * len(published.rows))


def refusals_table(refused: Sequence[Refusal]) -> Table:
    columns = tuple(Column(label, "text") for label in ("Entry", "Check", "Reason"))
    rows = tuple(Row((Cell(one.name), Cell(one.kind), Cell(one.reason))) for one in refused)
    return Table("refused", "Refused entries", "These failed a check, and stand in no ranking.", columns, rows)


_Part = tuple[Column, list[Cell]]


def _table(
    id: str, title: str, note: str, parts: Sequence[_Part], rows: Sequence[Row], group: Group | None = None
) -> Table:
    """Columns with nothing in them are left out."""
    parts = [(column, cells) for column, cells in parts if any(cell.text for cell in cells)]
    filled = tuple(replace(row, cells=tuple(cells[at] for _, cells in parts)) for at, row in enumerate(rows))
    context = " ".join([f"{group.title}; {group.sentences} sentences.", *group.notes]) if group else ""
    if any(column.intervals and cell.interval for column, cells in parts for cell in cells):
        note += " In brackets: 95% bootstrap intervals over sentences."
    return Table(id, title, note.strip(), tuple(column for column, _ in parts), filled, context)


def _column(metric: Metric, intervals: bool = False) -> Column:
    hint = metric.description + (" No entry is known to have been rewarded with it." if metric.held_out else "")
    return Column(metric.label, "number", "high" if metric.higher_is_better else "low", hint.strip(), intervals)


def _rounded(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}"


def _number(value: float | None, decimals: int, estimate: Estimate | None = None) -> Cell:
    if value is None:
        return Cell()
    if estimate is None:
        return Cell(_rounded(value, decimals), value)
    bounds = estimate.low, estimate.high
    interval = f"[{_rounded(estimate.low, decimals)}, {_rounded(estimate.high, decimals)}]"
    hint = f"The interval rests on {estimate.reached:.1%} of the resamples." if estimate.reached < 1 else ""
    return Cell(_rounded(value, decimals), value, bounds, interval, hint=hint)


def _score(entry: Entry, metric: Metric) -> Cell:
    return _number(entry.scores.get(metric.key), metric.decimals, entry.intervals.get(metric.key))


def _rate(count: int, sentences: int) -> Cell:
    """A rare action must not read as one that was never taken."""
    cell = replace(_number(count / sentences, 2), hint=f"{count} in all")
    return replace(cell, text="<0.01") if count and cell.text == "0.00" else cell


def _with_best(cells: list[Cell], metric: Metric) -> list[Cell]:
    """The best as printed is bold, where there is a difference. The least latency is no merit by itself."""
    scored = [cell for cell in cells if cell.value is not None]
    if metric.kind == "latency" or len({cell.text for cell in scored}) < 2:
        return cells
    best = (max if metric.higher_is_better else min)(scored, key=lambda cell: cell.value or 0.0)
    return [replace(cell, bold=cell.text == best.text) for cell in cells]


def _names(entries: Sequence[Entry]) -> _Part:
    return Column("Entry", "text"), [Cell(entry.name, entry=entry.id) for entry in entries]


def _entry_rows(entries: Sequence[Entry]) -> list[Row]:
    return [Row((), entry.system, (entry.id,)) for entry in entries]


def _setting(standing: Standing) -> Cell:
    return Cell("; ".join(dict.fromkeys(entry.setting for entry in standing.entries if entry.setting)))


def _spread(standings: Sequence[Standing], metric: Metric) -> list[_Part]:
    spreads = [one.spread for one in standings]
    return [
        (Column("Seeds", hint="Training seeds."), [_number(one.seeds if one else None, 0) for one in spreads]),
        (
            Column("SD", hint=f"The standard deviation of {metric.label} over training seeds."),
            [_number(one.deviation if one else None, metric.decimals) for one in spreads],
        ),
    ]


def _tests(tests: Sequence[PairedTest | None], metric: Metric) -> list[_Part]:
    gaps = [_number(test.difference.value, metric.decimals, test.difference) if test else Cell() for test in tests]
    hint = "A paired, two-sided test against the first system, not corrected for the number of comparisons."
    return [
        (Column("Gap to first", better="high", hint=f"In {metric.label}.", intervals=True), gaps),
        (Column("p, first", hint=hint), [_p_value(test) for test in tests]),
    ]


def _p_value(test: PairedTest | None) -> Cell:
    if test is None:
        return Cell()
    text = "<0.001" if test.p_value < 0.001 else f"{test.p_value:.3f}"
    return Cell(text, test.p_value, hint=f"Against {test.other}: {'' if test.significant else 'not '}significant.")


def _checks(rows: Sequence[Sequence[Entry]], notable: set[str]) -> list[_Part]:
    """A column for the unread-words test, and for each check with a `notable` outcome in some row.

    A row of several entries shows their worst outcome.
    """
    parts = []
    for key in dict.fromkeys(badge.key for entries in rows for entry in entries for badge in entry.badges):
        cells = [_worst(entries, key) for entries in rows]
        if key == "unread-words" or any(cell.text in notable for cell in cells):
            parts.append((Column(key.replace("-", " ").capitalize(), "check"), cells))
    return parts


def _worst(entries: Sequence[Entry], key: str) -> Cell:
    badges = [badge for entry in entries for badge in entry.badges if badge.key == key]
    if not badges:
        return Cell()
    worst = min(badges, key=lambda badge: _STATES_WORST_FIRST.index(badge.state))
    if len(badges) < len(entries) and worst.state != "failed":
        return Cell("not run", hint="Not for every entry.")
    return Cell(worst.state.replace("-", " "), hint=f"{worst.label}. {worst.detail}".strip())


def _duel(standing: Standing, standings: Sequence[Standing]) -> tuple[str, ...]:
    """This system against the first, and the first against the second, where their lags are closest."""
    rival = next((other for other in standings if other is not standing), None)
    if rival is None:
        return (standing.entries[0].id,)
    own, other = min(product(standing.entries, rival.entries), key=lambda pair: abs(pair[0].lag_s - pair[1].lag_s))
    return own.id, other.id
