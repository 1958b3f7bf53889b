"""`simgym train`."""

import json
import sys
from typing import Annotated

import typer
from typer import Option

from simgym.cli import options
from simgym.cli.eval import RayAddress, Workers, output_to_stderr
from simgym.cli.recipes import settings_by_seed

app = typer.Typer(help="Train a policy.", no_args_is_help=True)


@app.command()
def ppo(
    out: options.Out,
    config: options.Recipe = None,
    data: Annotated[str | None, Option(help="The corpus, as for eval. Default: sample.")] = None,
    lang: options.RecipeLang = None,
    source_lang: options.RecipeSourceLang = None,
    preset: options.RecipePreset = None,
    translator: options.Translator = None,
    quality: options.RewardQuality = None,
    reward: options.RecipeReward = None,
    clock: Annotated[str | None, Option(help="causal (default) or paper, with options.")] = None,
    actions: options.Actions = None,
    talks: Annotated[bool, Option("--talks", help="Train for whole talks, where backlog carries over.")] = False,
    steps: Annotated[int | None, Option(help="Environment steps. Raise it to train a finished run further.")] = None,
    seed: options.Seeds = None,
    setting: options.Set = None,
    device: Annotated[str | None, Option(help="auto (default), cpu, cuda or mps.")] = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    workers: Workers = None,
    ray: RayAddress = None,
    as_json: options.Json = False,
) -> None:
    """Train a policy with MaskablePPO. The same command resumes; `simgym eval --policy OUT` runs the result."""
    from simgym.training.ppo_settings import PPOSettings
    from simgym.training.seeds import train_seeds

    given = {
        **{"data": data, "lang": lang, "source_lang": source_lang, "preset": preset, "translator": translator},
        **{"quality": quality, "reward": reward, "clock": clock, "actions": actions, "steps": steps, "limit": limit},
        **{"device": device, "cache": False if no_cache else None, "talks": talks or None},
    }
    runs = settings_by_seed(PPOSettings, config, setting or (), given, seed or ())
    with output_to_stderr():
        results = train_seeds(
            runs,
            out,
            overwrite=overwrite,
            workers=workers,
            address=ray,
            progress=True,
            command=["simgym", *sys.argv[1:]],
        )
    if as_json:
        print(
            json.dumps(
                next(iter(results.values()))
                if len(results) == 1
                else {path.name: one for path, one in results.items()},
                indent=2,
            )
        )
        return
    for folder, result in results.items():
        first, chosen = result["validations"][0], result["chosen"]
        print(f"{folder}: {result['steps']:,} steps in {result['seconds']:.0f} s. On the held-back sentences:")
        for label, means in (("at the start", first), (f"kept (step {chosen['steps']:,})", chosen)):
            print(f"  {label}: quality {means['quality']:.4f}, lag_s {means['lag_s']:.2f}")
