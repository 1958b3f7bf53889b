"""Running a training command for each seed, and printing the results."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from simgym.cli.terminal import command_line, output_to_stderr

Result = dict[str, Any]


def train_each(train: Callable[..., Result], runs: Sequence[Any], out: Path, overwrite: bool) -> dict[Path, Result]:
    """The result of each run, by its folder: `out` for one run, and else `out/seed-N`."""
    results = {}
    with output_to_stderr():
        for run in runs:
            folder = out if len(runs) == 1 else out / f"seed-{run.seed}"
            results[folder] = train(run, folder, overwrite=overwrite, progress=True, command=command_line())
    return results


def print_results(
    results: Mapping[Path, Result], as_json: bool, lines: Callable[[Path, Result], Iterator[str]]
) -> None:
    """In JSON, one run is its result, and several go by the names of their folders."""
    if as_json:
        named = {folder.name: result for folder, result in results.items()}
        print(json.dumps(named if len(named) > 1 else next(iter(named.values())), indent=2))
        return
    for folder, result in results.items():
        print(*lines(folder, result), sep="\n")


def heading(folder: Path, result: Result) -> str:
    return f"{folder}: {result['steps']:,} steps in {result['seconds']:.0f} s. On the held-back sentences:"


def start_and_kept(result: Result, shown: Callable[[Result], str]) -> Iterator[str]:
    """The first validation, and that of the checkpoint that was kept."""
    yield f"  at the start: {shown(result['validations'][0])}"
    yield f"  kept (step {result['chosen']['steps']:,}): {shown(result['chosen'])}"
