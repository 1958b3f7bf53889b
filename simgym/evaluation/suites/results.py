"""A suite's own table and figure for each language pair: the board's verified scores, in the order of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from simgym.core.files import write_atomically
from simgym.evaluation.board.groups import systems_of
from simgym.evaluation.board.model import Board, Entry, Group
from simgym.evaluation.board.naming import Ids
from simgym.evaluation.site.figures import curves_plot, pictures, system_looks
from simgym.evaluation.site.formats import FORMATS
from simgym.evaluation.site.tables import Table, side_by_side_table
from simgym.evaluation.suites.plan import Plan


@dataclass(frozen=True)
class Result:
    pair: str
    entries: Sequence[tuple[Entry, Group]]
    table: Table


def results_of(board: Board, plans: Sequence[Plan], notes: Sequence[str]) -> list[Result]:
    accepted = {entry.folder: (entry, group) for group in board.groups for entry in group.entries}
    results = []
    for plan in plans:
        runs = [(sweep, run) for sweep in plan.sweeps for run in sweep.runs]
        if entries := [accepted[run.folder] for _, run in runs if run.folder in accepted]:
            group = entries[0][1]
            refused = [f"{sweep.name} {run.setting}".strip() for sweep, run in runs if run.folder not in accepted]
            note = [f"{group.data}, {group.sentences} sentences.", *notes]
            note += [f"Refused by the board: {'; '.join(refused)}."] if refused else []
            table = side_by_side_table(plan.pair, f"{board.title}, {plan.pair}", " ".join(note), entries)
            results.append(Result(plan.pair, entries, table))
    return results


def write_result(result: Result, board: Board, out: Path, caution: str) -> None:
    """The figure is BLEU against AL, of all rows whatever their translators. `caution` joins its title."""
    for ending, write in FORMATS.items():
        write_atomically(out / f"{result.pair}.{ending}", write(result.table))
    entries, group = [entry for entry, _ in result.entries], result.entries[0][1]
    metrics = {metric.key: metric for metric in group.metrics}
    if bleu := metrics.get("bleu_lc") or metrics.get("bleu"):
        systems = systems_of(sorted(entries, key=lambda entry: entry.lag_s), Ids(), group.id)
        whole = replace(group, title=f"{result.table.title} {caution}".strip(), systems=systems)
        for ending, picture in pictures(curves_plot(whole, system_looks(board), result.pair, metrics["al"], bleu)):
            write_atomically(out / f"{result.pair}.{ending}", picture)
