"""`simgym leaderboard`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from simgym.cli import options
from simgym.cli.terminal import output_to_stderr
from simgym.core.errors import SimgymError

if TYPE_CHECKING:
    from simgym.evaluation.board.model import Board, Group

app = typer.Typer()
_VERIFYING, _RANKING = "Verifying", "Ranking"


def _verifying(text: str) -> typer.models.OptionInfo:
    return Option(help=text, rich_help_panel=_VERIFYING)


def _ranking(text: str) -> typer.models.OptionInfo:
    return Option(help=text, rich_help_panel=_RANKING)


@app.command()
def leaderboard(
    runs: Annotated[list[Path], Argument(help="Run folders, or folders that hold them.")],
    out: Annotated[Path, Option(help="The folder for the site, its tables and figures, and board.json.")],
    title: Annotated[str, Option(help="The board's heading.")] = "simgym leaderboard",
    note: Annotated[list[str] | None, Option(help="A remark to show with every ranking. Repeatable.")] = None,
    episodes: Annotated[bool, Option(help="Without episodes, the board holds scores only and no corpus text.")] = True,
    published: Annotated[list[Path] | None, Option(help="A TOML file of figures from papers. Repeatable.")] = None,
    data: Annotated[list[str] | None, _verifying("Refuse entries on any other corpus. Repeatable.")] = None,
    limit: Annotated[int | None, _verifying("The corpus is the first N sentences of --data.")] = None,
    preset: Annotated[str, _verifying("Gives the fixed track's translator, and the scorers.")] = "lite",
    translator: Annotated[
        list[str] | None, _verifying("A further translator that may have a fixed track. Repeatable.")
    ] = None,
    sample: Annotated[int, _verifying("How many random moves of each entry are generated again.")] = 200,
    tolerance: Annotated[float, _verifying("The share of those that may differ, for runs from other hardware.")] = 0.0,
    unread_words: Annotated[
        list[str] | None, _verifying("RUNS this policy, or range of them, through the unread-words test. Repeatable.")
    ] = None,
    unread_sentences: Annotated[int, _verifying("How many random sentences that test uses.")] = 8,
    agent_model: Annotated[str | None, _verifying("The model of agents in that test. Default: the preset's.")] = None,
    quality: Annotated[list[str] | None, _ranking("A scorer for all entries, not the preset's. Repeatable.")] = None,
    rank_by: Annotated[str | None, _ranking("bleu, chrf or a scorer. Default: the first scorer.")] = None,
    regimes: Annotated[str, _ranking("The bounds between regimes of lag_s, in seconds.")] = "2,4",
    curve_range: Annotated[str | None, _ranking("The lags over which whole curves are ranked, as in 1.5,3.5.")] = None,
    resamples: Annotated[int, _ranking("For intervals and paired tests.")] = 1000,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    as_json: options.Json = False,
) -> None:
    """Verify runs, rank those that are comparable, and write a site. Exits with 1 if any run is refused."""
    from simgym.evaluation.board.build import build_board
    from simgym.evaluation.board.output import check_output, write_board
    from simgym.evaluation.board.summary import summary

    check_output(out := out.expanduser())
    with output_to_stderr():
        board = build_board(
            runs,
            title=title,
            notes=note,
            published=published,
            data=data,
            limit=limit,
            preset=preset,
            translator=translator,
            sample=sample,
            tolerance=tolerance,
            unread_words=unread_words,
            unread_sentences=unread_sentences,
            agent_model=agent_model,
            quality=quality,
            rank_by=rank_by,
            regimes=_seconds("--regimes", regimes),
            curve_range=None if curve_range is None else _seconds("--curve-range", curve_range),
            resamples=resamples,
            device=device,
            cache=not no_cache,
            progress=True,
        )
    for refusal in board.refused:
        print(f"simgym: refused {refusal.name}: {refusal.reason}", file=sys.stderr)
    if not board.groups:
        raise SimgymError(f"No entry was accepted, so nothing was written to {out}.")
    write_board(board, out, episodes=episodes)
    if as_json:
        print(summary(board), end="")
    else:
        print_board(board)
        print(f"Open {out / 'index.html'}")
    raise typer.Exit(1 if board.refused else 0)


def print_board(board: "Board") -> None:
    for group in board.groups:
        _print_group(group)
    print(f"Accepted: {sum(len(group.entries) for group in board.groups)}. Refused: {len(board.refused)}.")


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _print_group(group: "Group") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    metric = group.ranked_by
    numbers = (Column(name, justify="right") for name in (metric.label, "95% interval", "seed SD", "lag_s", "p, best"))
    table = Table("ranking", "#", "system", "setting", *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    for ranking in (*group.regimes, group.whole_curves):
        whole = ranking is group.whole_curves
        label = f"curves, {ranking.low_s:g} to {ranking.high_s:g} s" if whole else ranking.label
        for at, row in enumerate(ranking.standings):
            value, low, high = (f"{number:.{metric.decimals}f}" for number in row.quality[:3])
            table.add_row(
                *("" if at else label, str(row.rank), row.system),
                "" if whole else " / ".join(dict.fromkeys(entry.setting for entry in row.entries)),
                *(value, f"{low} to {high}", f"{row.spread.deviation:.{metric.decimals}f}" if row.spread else ""),
                "" if whole else f"{row.scores['lag_s']:.2f}",
                _p_value(row.against_best.p_value) if row.against_best else "",
            )
    print(f"{group.title} ({group.sentences} sentences)")
    # Wide enough that no number is ever cut short.
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)
    for note in (group.whole_curves.description, *group.notes):
        print(note)
    for entry in group.entries:
        for badge in entry.badges:
            if badge.state == "failed":
                print(f"{entry.name}: {badge.label}.")
    print()


def _seconds(option: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise SimgymError(f"{option} takes seconds with commas between them, such as 2,4, not '{text}'.") from None
