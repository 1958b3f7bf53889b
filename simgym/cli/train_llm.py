"""`simgym train sft` and `simgym train grpo`."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from simgym.cli import options
from simgym.cli.recipes import settings_by_seed
from simgym.cli.trainings import Result, heading, print_results, start_and_kept, train_each


def sft(
    out: options.Out,
    config: options.Recipe = None,
    data: Annotated[list[str] | None, Option(help="A corpus, as for eval. Repeatable. Default: sample.")] = None,
    traces: Annotated[list[str] | None, Option(help="A run whose moves are learned. Repeatable.")] = None,
    lang: options.RecipeLang = None,
    source_lang: options.RecipeSourceLang = None,
    preset: options.RecipePreset = None,
    model: Annotated[str | None, Option(help="A causal language model in place of the preset's.")] = None,
    layout: Annotated[str | None, Option(help="stream (default), or prefix for TransLLaMA as published.")] = None,
    steps: Annotated[int | None, Option(help="Updates, in place of epochs.")] = None,
    seed: options.Seeds = None,
    setting: options.Set = None,
    device: Annotated[str | None, Option(help="auto (default), cpu or cuda.")] = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Teach an LLM to interpret, with LoRA. The same command resumes; `simgym eval --policy OUT` runs the result."""
    from simgym.training.llm.settings import SFTSettings

    given = {
        **{"data": data or None, "traces": traces or None, "lang": lang, "source_lang": source_lang, "preset": preset},
        **{"model": model, "layout": layout, "steps": steps, "device": device, "limit": limit},
        "cache": False if no_cache else None,
    }
    runs = settings_by_seed(SFTSettings, config, setting or (), given, dict.fromkeys(seed or ()))

    from simgym.training.llm.sft import train_sft

    _print(train_each(train_sft, runs, out, overwrite), as_json, lambda one: f"loss {one['loss']:.3f}")


def grpo(
    out: options.Out,
    config: options.Recipe = None,
    data: Annotated[str | None, Option(help="The corpus, as for eval. Default: sample.")] = None,
    lang: options.RecipeLang = None,
    source_lang: options.RecipeSourceLang = None,
    preset: options.RecipePreset = None,
    model: Annotated[str | None, Option(help="The folder of an SFT run, or a chat model to prompt.")] = None,
    quality: options.RewardQuality = None,
    reward: options.RecipeReward = None,
    actions: options.Actions = None,
    steps: Annotated[int | None, Option(help="Updates. Raise it to train a finished run further.")] = None,
    seed: options.Seeds = None,
    setting: options.Set = None,
    device: Annotated[str | None, Option(help="auto (default), cpu or cuda.")] = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Tune an LLM agent on a reward. The same command resumes; `simgym eval --policy OUT` runs the result."""
    from simgym.training.llm.settings import GRPOSettings

    given = {
        **{"data": data, "lang": lang, "source_lang": source_lang, "preset": preset, "model": model, "steps": steps},
        **{"quality": quality, "reward": reward, "actions": actions, "device": device, "limit": limit},
        "cache": False if no_cache else None,
    }
    runs = settings_by_seed(GRPOSettings, config, setting or (), given, dict.fromkeys(seed or ()))

    from simgym.training.llm.grpo import train_grpo

    def shown(one: Result) -> str:
        return f"quality {one['quality']:.4f}, lag_s {one['lag_s']:.2f}, gain in reward {one['merit']:+.4f}"

    _print(train_each(train_grpo, runs, out, overwrite), as_json, shown)


def _print(results: dict[Path, Result], as_json: bool, shown: Callable[[Result], str]) -> None:
    def lines(folder: Path, result: Result) -> Iterator[str]:
        yield heading(folder, result)
        yield from start_and_kept(result, shown)
        if left_out := result.get("examples", {}).get("left_out"):
            yield f"Left out, as longer than max_tokens or the output cap: {left_out:,}."
        if not result["chosen"]["steps"]:
            yield "No step improved on the start, so the adapter kept is that of the start."

    # Under `accelerate launch`, only the first process prints.
    if os.environ.get("RANK", "0") == "0":
        print_results(results, as_json, lines)
