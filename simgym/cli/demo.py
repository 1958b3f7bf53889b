"""`simgym demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from simgym.cli import options
from simgym.cli.terminal import command_line


def demo(
    out: options.Out = Path("runs/demo"),
    steps: Annotated[int, Option(min=1, help="Environment steps to train for.")] = 24_000,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    limit: options.Limit = None,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a policy on the bundled sample, and compare it with wait-k on talks that it has not seen."""
    from simgym.cli.sweep import print_table
    from simgym.evaluation.curves import plot_curve, quality_at
    from simgym.evaluation.sweep import sweep
    from simgym.training.ppo import train_ppo
    from simgym.training.ppo_settings import PPOSettings
    from simgym.translators import load_translator

    print("Training on the bundled sample: English to German, t5-small, rewarded with chrF and lag.", flush=True)
    settings = PPOSettings(
        data="sample:train",
        quality="chrf",
        reward="default:lag_weight=0.06",
        foresight=True,
        teacher="interpreter:k=3",
        imitation_steps=steps // 2,
        search_tries=60,
        num_envs=min(192, 8 * (limit or 192)),
        rollouts_per_sentence=1,
        round_steps=32,
        epochs=4,
        learning_rate=0.0015,
        steps=steps,
        seed=seed,
        limit=limit,
        device=device,
        cache=not no_cache,
    )
    translator = load_translator(lang=settings.lang, device=device, cache=not no_cache)
    out = out.expanduser()
    trained = out / "policy"
    train_ppo(settings, trained, overwrite=overwrite, progress=True, command=command_line(), translator=translator)

    specs = ["wait-k:k=1..7", "offline", "interpreter:k=4", str(trained.absolute())]
    scores = sweep(specs, "sample:test", lang=settings.lang, translator=translator, quality="chrf", limit=limit)
    ours = scores["trained"] = scores.pop(specs[-1])
    print(f"\nOn {ours['sentences']} sentences from other talks:")
    print_table(scores)
    curve = [result for spec, result in scores.items() if spec.startswith("wait-k")]
    others = {name: scores[name] for name in ("trained", "interpreter:k=4", "offline")}
    plot_curve(out / "quality-latency.png", "English to German, sample:test", curve, "wait-k, k = 1 to 7", others)
    rival = quality_at(curve, ours["lag_s"])
    verdict = "outside the wait-k curve" if rival is None else f"{ours['chrf'] - rival:+.1f} chrF against wait-k"
    print(f"\nThe trained policy lags {ours['lag_s']:.2f} s: {verdict} at that lag.")
    print(f"Plot: {out / 'quality-latency.png'}\nWatch it: simgym play --policy {trained} --data sample:test")
