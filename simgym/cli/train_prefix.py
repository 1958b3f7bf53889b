"""`simgym train prefix`."""

import json
import sys
from typing import Annotated

from typer import Option

from simgym.cli import options
from simgym.cli.eval import output_to_stderr
from simgym.cli.recipes import settings_by_seed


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

    results = {}
    with output_to_stderr():
        for run in runs:
            folder = out if len(runs) == 1 else out / f"seed-{run.seed}"
            command = ["simgym", *sys.argv[1:]]
            results[folder] = train_prefix(run, folder, overwrite=overwrite, progress=True, command=command)
    if as_json:
        print(json.dumps(results.get(out) or {path.name: one for path, one in results.items()}, indent=2))
        return
    for folder, result in results.items():
        first, chosen, pairs = result["validations"][0], result["chosen"], result["pairs"]
        print(
            f"{folder}: {result['steps']:,} steps, {result['epochs']:.1f} epochs of {pairs['training']:,} pairs, "
            f"in {result['seconds']:.0f} s."
        )
        if pairs["left_out"]:
            print(f"Left out, as longer than max_tokens or wholly unknown to the model: {pairs['left_out']:,}.")
        print(f"Loss on the {pairs['held_back']:,} held back:")
        for label, losses in (("at the start", first), (f"kept (step {chosen['steps']:,})", chosen)):
            print(f"  {label}: {losses['loss']:.3f}, and {losses['offline_loss']:.3f} on whole sentences")
        if not chosen["steps"]:
            print("No step lowered it, so the weights kept are those of the start. Try a lower learning_rate.")
