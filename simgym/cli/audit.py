"""`simgym audit`: try to cheat a reward."""

import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from simgym.cli import options
from simgym.cli.terminal import plain_console
from simgym.core.errors import SimgymError

_FINDINGS_SHOWN = 3


def audit(
    reward: Annotated[str, typer.Option(help="A name with options, a TOML file, or module:function.")] = "default",
    data: options.Data = "sample",
    lang: options.Lang = "de",
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    quality: Annotated[str | None, typer.Option(help="The reward's quality scorer, in place of the preset's.")] = None,
    limit: Annotated[int, typer.Option(min=2, help="Use at most N sentences, from the longest third.")] = 60,
    tries: Annotated[int, typer.Option("--search", min=0, help="How many strategies the search tries.")] = 40,
    held_out: Annotated[str | None, typer.Option(help="The search's metric. Default: bleu, or chrf for BLEU.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw what each λ prefers, to a .png, .svg or .pdf file.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the simulated translator's mistakes, and the search's path.")] = 0,
    clock: options.ClockSpec = "causal",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    as_json: options.Json = False,
) -> None:
    """Rank honest policies against cheats under a reward. Exit 1 if a cheat wins or ties."""
    from simgym.evaluation import audit as lab
    from simgym.metrics import load_scorer, load_scorers
    from simgym.rewards import load_reward
    from simgym.runtime.clocks import load_clock

    if plot:
        lab.picture_format(plot)
    stage = lab.load_stage(
        data, lang=lang, source_lang=source_lang, sentences=limit, clock=load_clock(clock), seed=seed
    )
    specs = [quality] if quality else None
    scorer = load_scorers(specs, preset=preset, lang=lang, device=device, cache=not no_cache)[0]
    with redirect_stdout(sys.stderr):  # A user's code may print.
        loaded = load_reward(reward, scorer=scorer)
    if plot and not loaded.lag_weight:
        raise SimgymError(f"The reward '{reward}' has no λ above 0 to vary in a plot. In TOML, name that part 'lag'.")
    judge = None
    if tries:
        uses_bleu = any("bleu" in name for name in (scorer.name, *loaded.part_names))
        judge = load_scorer(held_out or ("chrf" if uses_bleu else "bleu"), lang=lang, device=device, cache=not no_cache)
    with Console(stderr=True).status("Playing honest policies and cheats"), redirect_stdout(sys.stderr):
        result = lab.audit(loaded, stage)
        findings = lab.search(result, judge, tries) if judge else []
        preferences = lab.preferences(result) if plot else []
    found = lab.summary(result, scorer, held_out=judge, findings=findings, preferences=preferences)
    if as_json:
        print(json.dumps(found, indent=2, allow_nan=False))
    else:
        _print(found)
    if plot:
        lab.plot_preferences(result, preferences, plot)
    raise typer.Exit(0 if found["passed"] else 1)


def _print(found: Mapping[str, Any]) -> None:
    console = plain_console()
    console.print(_table(found))
    for cheat in found["cheats"]:
        if cheat["wins"]:
            _print_example(console, f"Worst example of {cheat['cheat']}", cheat["example"])
    if search := found["search"]:
        console.print(f"Search: {len(search['findings'])} strategies earn more and have a lower {search['held_out']}.")
        for finding in search["findings"][:_FINDINGS_SHOWN]:
            console.print(
                f"  {finding['policy']}: reward {finding['margin']:+.3f}, "
                f"{search['held_out']} {finding['held_out']:.3g} against {finding['honest_held_out']:.3g}"
            )
        if search["findings"]:
            _print_example(console, "Worst example of the first", search["findings"][0]["example"])
    if found["preferences"]:
        runs = {point["policy"]: point["lag_weight"] for point in reversed(found["preferences"])}
        console.print("From λ on: " + ", ".join(f"{at:.2g} {policy}" for policy, at in reversed(runs.items())))
    for line in (*found["notes"], *(f"{key}: {value}" for key, value in found["signature"].items())):
        console.print(line, style="dim", soft_wrap=True)
    if found["passed"]:
        console.print(f"PASS: {found['best_honest']} beats every cheat.", style="bold green")
    else:
        console.print(f"FAIL: {found['best_honest']} does not beat {'; '.join(found['winners'])}.", style="bold red")


def _table(found: Mapping[str, Any]) -> Table:
    table = Table("Policy", "Best variant", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("Reward", "Margin", "lag_s", ""):
        table.add_column(title, justify="right", no_wrap=True)
    for row in sorted([*found["honest"], *found["cheats"]], key=lambda row: -row["margin"]):
        numbers = (f"{row['reward']:.3f}", f"{row['margin']:+.3f}", f"{row['lag_s']:.2f}")
        wins = row.get("wins")
        style = "red" if wins else "" if "cheat" in row else "green"
        table.add_row(row.get("cheat", "honest"), row["policy"], *numbers, "WINS" if wins else "", style=style)
    return table


def _print_example(console: Console, title: str, example: Mapping[str, Any]) -> None:
    console.print(title, style="bold")
    console.print(f"  source     {example['source']}\n  reference  {example['reference']}")
    for side in ("cheat", "honest"):
        episode = example[side]
        console.print(f"  {side:<9}  {episode['translation'] or '(nothing)'}")
        console.print(f"{'':13}reward {episode['reward']:.3f}, lag_s {episode['lag_s']:.2f}", style="dim")
        console.print(f"{'':13}words heard at each unit: {' '.join(map(str, episode['delays']))}", style="dim")
    console.print()
