"""`simgym train sft` and `simgym train grpo`."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from simgym.cli import options
from simgym.cli.eval import output_to_stderr
from simgym.cli.recipes import settings_by_seed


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

    _train(train_sft, runs, out, overwrite, as_json, lambda one: f"loss {one['loss']:.3f}")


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

    def shown(one: dict[str, float]) -> str:
        return f"quality {one['quality']:.4f}, lag_s {one['lag_s']:.2f}, gain in reward {one['merit']:+.4f}"

    _train(train_grpo, runs, out, overwrite, as_json, shown)


def _train(
    train: Callable[..., dict[str, Any]],
    runs: Sequence[Any],
    out: Path,
    overwrite: bool,
    as_json: bool,
    shown: Callable[[dict[str, float]], str],
) -> None:
    results = {}
    with output_to_stderr():
        for run in runs:
            folder = out if len(runs) == 1 else out / f"seed-{run.seed}"
            results[folder] = train(run, folder, overwrite=overwrite, progress=True, command=["simgym", *sys.argv[1:]])
    if os.environ.get("RANK", "0") != "0":
        return
    if as_json:
        print(json.dumps(results.get(out) or {path.name: one for path, one in results.items()}, indent=2))
        return
    for folder, result in results.items():
        print(f"{folder}: {result['steps']:,} steps in {result['seconds']:.0f} s. On the held-back sentences:")
        print(f"  at the start: {shown(result['validations'][0])}")
        print(f"  kept (step {result['chosen']['steps']:,}): {shown(result['chosen'])}")
        if left_out := result.get("examples", {}).get("left_out"):
            print(f"Left out, as longer than max_tokens or the output cap: {left_out:,}.")
        if not result["chosen"]["steps"]:
            print("No step improved on the start, so the adapter kept is that of the start.")
