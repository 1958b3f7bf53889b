"""`simgym suite`."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from simgym.cli import options
from simgym.cli.options import BatchSize, RayAddress, Workers
from simgym.cli.terminal import output_to_stderr
from simgym.core.errors import SimgymError

if TYPE_CHECKING:
    from simgym.evaluation.suites.file import Suite
    from simgym.evaluation.suites.plan import Plan, Step
    from simgym.evaluation.suites.results import Result

app = typer.Typer()


def _override(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Overrides, which the output names", **more)


@app.command()
def suite(
    context: typer.Context,
    file: Annotated[Path, Argument(help="A suite in TOML, such as those in benchmarks/suites.")],
    out: Annotated[Path, Option(help="Gets what is prepared, the runs, the tables and the board.")],
    data: Annotated[str | None, _override("The corpus to score on.")] = None,
    languages: Annotated[list[str] | None, _override("A pair such as en-de. Repeatable.")] = None,
    preset: Annotated[str | None, _override("lite, standard, paper, or a TOML file.")] = None,
    model: Annotated[str | None, _override("For rows and steps without their own.", "--model", "--translator")] = None,
    quality: Annotated[list[str] | None, _override("A scorer. Repeatable. The first one ranks.")] = None,
    limit: Annotated[int | None, _override("The first N sentences of each corpus, also in steps.", min=1)] = None,
    inputs: Annotated[list[str] | None, _override("One of the suite's inputs.", "--set", metavar="NAME=VALUE")] = None,
    skip: Annotated[list[str] | None, _override("Leave out this row. * stands for any text. Repeatable.")] = None,
    prepare: Annotated[bool, Option(help="With --no-prepare, no step runs: what they make must be there.")] = True,
    board: Annotated[Path | None, Option(help="The board's folder. Default: OUT/board.")] = None,
    episodes: Annotated[bool, Option(help="Without episodes, the board holds scores only and no corpus text.")] = True,
    device: options.Device = "auto",
    batch_size: BatchSize = None,
    workers: Workers = None,
    ray: RayAddress = None,
    no_cache: options.NoCache = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Start afresh: the runs, and every step that runs.")] = False,
    as_json: options.Json = False,
) -> None:
    """Run an experiment from its file, and end with its table and board. The same command resumes."""
    from simgym.evaluation.board.output import check_output, write_board
    from simgym.evaluation.suites.file import read_suite
    from simgym.evaluation.suites.plan import plans_of
    from simgym.evaluation.suites.results import results_of, write_result
    from simgym.evaluation.suites.running import SuiteRunner

    file, out, site = (Path(os.path.expanduser(path)) for path in (file, out, board or out / "board"))  # noqa: PTH111
    given = {"data": data, "preset": preset, "model": model, "limit": limit}
    lists = {"languages": languages or None, "quality": quality or None}
    read = read_suite(file, inputs=_inputs(inputs or ()), skip=skip or (), **given, **lists)
    plans, shared = plans_of(read, out), {"overwrite": overwrite, "workers": workers, "ray": ray}
    steps = _Steps(context, read, {**shared, "device": None if device == "auto" else device, "no_cache": no_cache})
    machine = {"device": device, "batch_size": batch_size, "cache": not no_cache, **shared}
    runner = SuiteRunner(read, plans, **machine, progress=True, command=["simgym", *sys.argv[1:]])
    check_output(site)
    planned = [(step, plan) for plan in plans for step in plan.all_steps]
    notes = read.notes + ["Its steps were not run: their products were taken as found."] * bool(planned and not prepare)
    with output_to_stderr():
        for step, plan in planned:
            steps.check(step, plan)
        runner.check()
        runner.play(steps.run if prepare else lambda *_: None)
        built = runner.board(notes)
    for refusal in built.refused:
        print(f"simgym: refused {refusal.name}: {refusal.reason}", file=sys.stderr)
    if not built.groups:
        raise SimgymError(f"The board accepted no run, so nothing was written to {site}.")
    write_board(built, site, episodes=episodes)
    for result in (results := results_of(built, plans, notes)):
        write_result(result, built, out / "results", "(overridden)" if read.overridden else "")
    if as_json:
        about = {"title": built.title, "overridden": read.overridden, "skipped": read.skipped, "notes": notes}
        rest = {"runs": list(_runs(results)), "refused": list(map(vars, built.refused)), "board": str(site)}
        print(json.dumps(about | rest, indent=2, allow_nan=False))
    else:
        for result in results:
            _print(result)
        print(f"Tables and figures are in {out / 'results'}. Open {site / 'index.html'}")
    raise typer.Exit(1 if built.refused else 0)


class _Steps:
    """Runs other commands in this process. The suite's settings are the defaults of their options."""

    def __init__(self, context: typer.Context, suite: "Suite", machine: Mapping[str, Any]) -> None:
        self._root, self._suite, self._machine = context.find_root().command, suite, machine

    def check(self, step: "Step", plan: "Plan") -> None:
        with self._parsed(step, plan):
            pass

    def run(self, step: "Step", plan: "Plan") -> None:
        print(f"{plan.pair}: simgym {shlex.join(step)}", file=sys.stderr)
        with self._parsed(step, plan) as context:
            context.command.invoke(context)

    @contextmanager
    def _parsed(self, step: "Step", plan: "Plan") -> Iterator[Any]:
        contents = self._suite.contents
        defaults = {"lang": plan.lang, "source_lang": plan.source_lang, "preset": plan.preset, "limit": contents.limit}
        defaults |= {"model": plan.model, "translator": plan.model, **self._machine}
        command, words = self._root, list(step)
        place = f"{self._suite.path}, {plan.pair}, `simgym {shlex.join(step)}`"
        try:
            while commands := getattr(command, "commands", None):
                if not words or (command := commands.get(words.pop(0))) is None:
                    raise SimgymError(f"There is no such command. Choose from: {', '.join(commands)}.")
            given = {key: value for key, value in defaults.items() if value}
            with command.make_context(command.name, words, default_map=given) as context:
                yield context
        except SimgymError as error:
            raise SimgymError(f"{place}: {error}") from error
        except typer.Exit as stop:
            if stop.exit_code:
                raise SimgymError(f"{place} did not finish. The same command resumes the suite.") from None
        except Exception as error:
            # Click's errors, whose class Typer has moved between releases.
            if not hasattr(error, "format_message"):
                raise
            raise SimgymError(f"{place}: {error.format_message()}") from None


def _inputs(given: Sequence[str]) -> dict[str, str]:
    if bad := [text for text in given if "=" not in text]:
        raise SimgymError(f"--set takes NAME=VALUE, not '{bad[0]}'.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in given)}


def _runs(results: Sequence["Result"]) -> Iterator[dict[str, Any]]:
    for result in results:
        for entry, group in result.entries:
            names = {"languages": result.pair, "row": entry.system, "setting": entry.setting, "seed": entry.seed}
            yield names | {"track": group.track.value, "folder": str(entry.folder), "scores": dict(entry.scores)}


def _print(result: "Result") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    sides = [Column(one.label, justify="right" if one.kind == "number" else "left") for one in result.table.columns]
    table = Table(*sides, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in result.table.rows:
        table.add_row(*(cell.text for cell in row.cells))
    print(result.table.title)
    # Wide enough that no number is ever cut short.
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)
    print(result.table.note, end="\n\n")
