"""`simgym train prefix`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from simgym.cli import options
from simgym.cli.recipes import settings_by_seed
from simgym.cli.trainings import Result, print_results, start_and_kept, train_each


def prefix(
    out: options.Out,
    config: options.Recipe = None,
    data: Annotated[list[str] | None, Option(help="A corpus, as for eval. Repeatable. Default: sample.")] = None,
    lang: options.RecipeLang = None,
    source_lang: options.RecipeSourceLang = None,
    preset: options.RecipePreset = None,
    model: Annotated[
        str | None,
        Option(
            "--model", "--translator", help="A T5 or Marian model in place of the preset's, or scratch for a new one."
        ),
    ] = None,
    method: Annotated[str | None, Option(help="prefix-to-full (default), or multi-path for wait-k.")] = None,
    steps: Annotated[int | None, Option(help="Updates. Raise it to train a finished run further.")] = None,
    seed: options.Seeds = None,
    setting: options.Set = None,
    device: Annotated[str | None, Option(help="auto (default), cpu, cuda or mps.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Use only the first N pairs of each corpus.")] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train a translator on unfinished sentences. The same command resumes; `--translator OUT` uses the result."""
    from simgym.training.prefix.settings import PrefixSettings

    given = {
        **{"data": data or None, "lang": lang, "source_lang": source_lang, "preset": preset, "model": model},
        **{"method": method, "steps": steps, "device": device, "limit": limit},
    }
    runs = settings_by_seed(PrefixSettings, config, setting or (), given, dict.fromkeys(seed or ()))

    from simgym.training.prefix.trainer import train_prefix

    print_results(train_each(train_prefix, runs, out, overwrite), as_json, _lines)


def _lines(folder: Path, result: Result) -> Iterator[str]:
    pairs = result["pairs"]
    yield (
        f"{folder}: {result['steps']:,} steps, {result['epochs']:.1f} epochs of {pairs['training']:,} pairs, "
        f"in {result['seconds']:.0f} s."
    )
    if pairs["left_out"]:
        yield f"Left out, as longer than max_tokens or wholly unknown to the model: {pairs['left_out']:,}."
    yield f"Loss on the {pairs['held_back']:,} held back:"
    yield from start_and_kept(
        result, lambda one: f"{one['loss']:.3f}, and {one['offline_loss']:.3f} on whole sentences"
    )
    if not result["chosen"]["steps"]:
        yield "No step lowered it, so the weights kept are those of the start. Try a lower learning_rate."
