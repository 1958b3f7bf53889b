"""`simgym train`, and its command `ppo`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from simgym.cli import options
from simgym.cli.recipes import settings_by_seed
from simgym.cli.terminal import command_line, output_to_stderr
from simgym.cli.trainings import Result, heading, print_results, start_and_kept

app = typer.Typer(help="Train a policy, a translator or an LLM agent.", no_args_is_help=True)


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
    workers: options.Workers = None,
    ray: options.RayAddress = None,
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
            runs, out, overwrite=overwrite, workers=workers, address=ray, progress=True, command=command_line()
        )
    print_results(results, as_json, _lines)


def _lines(folder: Path, result: Result) -> Iterator[str]:
    yield heading(folder, result)
    yield from start_and_kept(result, lambda means: f"quality {means['quality']:.4f}, lag_s {means['lag_s']:.2f}")
