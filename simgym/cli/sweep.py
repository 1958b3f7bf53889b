"""`simgym sweep`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from simgym.cli import options
from simgym.cli.terminal import command_line, output_to_stderr, plain_console

_COLUMNS = {"bleu": 2, "chrf": 2, "quality": 4, "lag_s": 3, "al_sec": 3, "al": 3, "laal": 3, "reward": 4}
_COLUMNS |= {"backlog_mean_s": 2, "backlog_max_s": 2, "backlog_end_s": 2}
"""Each with its decimals."""


def sweep(
    policies: options.Policies,
    lang: options.Lang,
    data: options.Data = "sample",
    out: Annotated[Path | None, Option(help="Gets a run folder for each policy. Without it, nothing is kept.")] = None,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    quality: options.Quality = None,
    reward: options.Reward = None,
    clock: options.ClockSpec = "causal",
    talks: options.Talks = False,
    actions: options.Actions = None,
    device: options.Device = "auto",
    batch_size: options.BatchSize = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    ray: options.RayAddress = None,
    system: options.System = None,
    training_seed: options.TrainingSeed = None,
    as_json: options.Json = False,
) -> None:
    """Evaluate several policies with one loaded model, and print one table. The same command resumes."""
    from simgym.evaluation import sweep as sweeps

    with output_to_stderr():
        scores = sweeps.sweep(
            policies,
            data,
            lang=lang,
            out=out,
            source_lang=source_lang,
            preset=preset,
            translator=translator,
            quality=quality,
            reward=reward,
            clock=clock,
            talks=talks,
            actions=actions,
            device=device,
            batch_size=batch_size,
            limit=limit,
            cache=not no_cache,
            overwrite=overwrite,
            workers=workers,
            ray=ray,
            system=system,
            training_seed=training_seed,
            progress=True,
            command=command_line(),
        )
    if as_json:
        runs = [
            {"policy": spec, "folder": out and str(out / sweeps.folder_name(spec)), **result}
            for spec, result in scores.items()
        ]
        print(json.dumps({"runs": runs}, indent=2, allow_nan=False))
    else:
        print_table(scores)


def print_table(scores: Mapping[str, Mapping[str, Any]]) -> None:
    from rich import box
    from rich.table import Column, Table

    scores = {
        spec: {**result, **{f"backlog_{key}": value for key, value in result.get("backlog", {}).items()}}
        for spec, result in scores.items()
    }
    keys = [key for key in _COLUMNS if any(result.get(key) is not None for result in scores.values())]
    table = Table("policy", *(Column(key, justify="right") for key in keys), box=box.SIMPLE_HEAD, pad_edge=False)
    for spec, result in scores.items():
        table.add_row(spec, *(_cell(key, result.get(key)) for key in keys))
    plain_console(wide=True).print(table)
    first = next(iter(scores.values()))
    for note in dict.fromkeys(note for result in scores.values() for note in result["notes"]):
        concerned = [spec for spec, result in scores.items() if note in result["notes"]]
        print(note if len(concerned) == len(scores) else f"{', '.join(concerned)}: {note}")
    for key, value in first["signature"].items():
        if all(result["signature"].get(key) == value for result in scores.values()):
            print(f"{key}: {value}")


def _cell(key: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.{_COLUMNS[key]}f}"
