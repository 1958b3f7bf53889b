"""A report on the terminal: as tables, or as one JSON object."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.table import Table

from simgym.cli.terminal import plain_console

_CORPUS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}
_LATENCY = {
    **{name: name.upper() for name in ("al", "laal", "ap", "dal", "atd", "yaal")},
    "start_offset": "start offset",
    "end_offset": "end offset",
}
_BACKLOG = {"mean_s": "backlog, mean (s)", "max_s": "backlog, most (s)", "end_s": "backlog, end of talk (s)"}


def print_report(result: Mapping[str, Any], *, as_json: bool) -> None:
    """Print what `simgym.evaluation.report.report` returned. The tables leave out what is null."""
    if as_json:
        print(json.dumps(result, indent=2, allow_nan=False))
        return
    console = plain_console()
    counts = [f"{result['sentences']} sentences", f"{result['empty']} with empty output"]
    if "backlog" in result:
        counts[0] += f" in {result['backlog']['talks']} talks"
    if result["masked"] is not None:
        counts.append(f"{result['masked']} masked actions")
    console.print(", ".join(counts), style="bold")
    console.print(_headline(result))
    console.print(_latency(result))
    if result["yaal_undefined"]:
        console.print(f"YAAL leaves out {result['yaal_undefined']} sentences with no output before the source's end.")
    if result["actions"]:
        console.print("Actions: " + ", ".join(f"{name} {count}" for name, count in result["actions"].items()))
    for note in result["notes"]:
        console.print(note)
    for key, value in result["signature"].items():
        console.print(f"{key}: {value}", style="dim", soft_wrap=True)


def _headline(result: Mapping[str, Any]) -> Table:
    rows = [(label, result[key], 2) for key, label in _CORPUS.items()]
    rows += [(name, result[name], 4) for name in result["scorers"] if name not in _CORPUS]
    rows += [(name, result.get(name), 3) for name in ("lag_s", "al_sec")]
    rows += [(label, result.get("backlog", {}).get(key), 2) for key, label in _BACKLOG.items()]
    rows += [("reward", result.get("reward"), 4)]
    rows += [(f"  {name}", value, 4) for name, value in (result.get("reward_parts") or {}).items()]
    table = _table("Score", [""])
    for label, value, digits in rows:
        if value is not None:
            table.add_row(label, f"{value:.{digits}f}")
    return table


def _latency(result: Mapping[str, Any]) -> Table:
    # A speech log's milliseconds would only repeat the seconds.
    columns = (
        {"words": result, "words with compute": result["with_compute"]} if result["latency_unit"] == "words" else {}
    )
    columns |= {"seconds": result["seconds"], "seconds with compute": result["seconds_with_compute"]}
    shown = {title: values for title, values in columns.items() if values}
    table = _table("Latency", shown)
    for key, label in _LATENCY.items():
        table.add_row(label, *("-" if values[key] is None else f"{values[key]:.3f}" for values in shown.values()))
    return table


def _table(title: str, columns: Iterable[str]) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right", overflow="fold")
    return table
