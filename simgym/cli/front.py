"""`simgym front`: the exact quality–lag front of short sentences, beside policies."""

import json
from collections.abc import Mapping
from statistics import fmean
from typing import Annotated, Any

import numpy as np
import typer
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from simgym.cli import options
from simgym.cli.terminal import plain_console
from simgym.core.errors import SimgymError
from simgym.core.version import VERSION

_POLICIES = ("wait-k:k=1", "wait-k:k=2", "wait-k:k=3", "wait-k:k=5", "offline")


def front(
    data: options.Data = "sample",
    lang: options.Lang = "de",
    source_lang: options.SourceLang = "en",
    max_words: Annotated[int, typer.Option(min=1, help="Use the sentences of at most N words.")] = 9,
    limit: Annotated[int, typer.Option(min=1, help="Use only the first N of them.")] = 10,
    actions: Annotated[
        str, typer.Option(help="all, or a list such as drop,cut. Always READ and WRITE.")
    ] = "read,write",
    policy: Annotated[list[str] | None, typer.Option(help="A policy to compare. Repeatable. Default: wait-k.")] = None,
    max_states: Annotated[int, typer.Option(min=1, help="Refuse a sentence that needs more states.")] = 20_000,
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    quality: Annotated[str | None, typer.Option(help="The quality scorer, in place of the preset's.")] = None,
    clock: options.ClockSpec = "causal",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    as_json: options.Json = False,
) -> None:
    """Try every sequence of actions on short sentences, for an upper bound on any policy."""
    from simgym.data import fingerprint, load_corpus
    from simgym.envs.rollout import run_policy
    from simgym.envs.turns import action_set
    from simgym.evaluation.front import exact_front, mean_front, points_of
    from simgym.metrics import load_scorers
    from simgym.policies import load_policy
    from simgym.runtime.clocks import load_clock
    from simgym.translators import load_translator

    corpus = load_corpus(data, lang=lang, source_lang=source_lang)
    sentences = [sentence for sentence in corpus if len(sentence.words) <= max_words][:limit]
    if not sentences:
        shortest = min(len(sentence.words) for sentence in corpus)
        raise SimgymError(f"No sentence of {data} has at most {max_words} words: the shortest has {shortest}.")
    allowed, timing = action_set(actions), load_clock(clock).for_language(corpus.lang)
    policies = {spec: load_policy(spec) for spec in policy or _POLICIES}
    shared: dict[str, Any] = {"lang": lang, "preset": preset, "device": device, "cache": not no_cache}
    scorer = load_scorers([quality] if quality else None, **shared)[0]
    model = load_translator(translator, source_lang=source_lang, **shared)
    fronts = [
        exact_front(sentence, model, scorer, actions=allowed, clock=timing, max_states=max_states)
        for sentence in track(sentences, "Enumerating", console=Console(stderr=True), transient=True)
    ]
    corners = mean_front(fronts)
    compared = []
    for spec, played in policies.items():
        points = points_of(run_policy(played, sentences, model, clock=timing, actions=allowed), scorer)
        lag, reached = fmean(point.lag_s for point in points), fmean(point.quality for point in points)
        bound = float(np.interp(lag, [corner[0] for corner in corners], [corner[1] for corner in corners]))
        compared.append({"policy": spec, "lag_s": lag, "quality": reached, "bound": bound})
    found = {
        "scorer": scorer.name,
        "fronts": [_record(one) for one in fronts],
        "mean_front": [{"lag_s": lag, "quality": reached} for lag, reached in corners],
        "policies": compared,
        "signature": {
            "actions": ",".join(action.name for action in sorted(allowed)),
            "data": fingerprint(sentences),
            "languages": f"{corpus.source_lang}-{corpus.lang}",
            "clock": timing.signature,
            "translator": model.signature,
            "scorer": scorer.signature,
            "simgym": VERSION,
        },
    }
    if as_json:
        print(json.dumps(found, indent=2, allow_nan=False))
    else:
        _print(found)


def _record(one: Any) -> dict[str, Any]:
    sentence = one.points[0].trace.sentence
    points = [
        {
            "lag_s": point.lag_s,
            "quality": point.quality,
            "translation": point.trace.translation,
            "actions": [step.move.action.name for step in point.trace.steps],
        }
        for point in one.points
    ]
    return {"index": sentence.index, "source": sentence.source, "states": one.states, "points": points}


def _print(found: Mapping[str, Any]) -> None:
    console = plain_console()
    for one in found["fronts"]:
        console.print(f"{one['source']} ({one['states']} states)", style="bold")
        for point in one["points"]:
            console.print(f"  {point['lag_s']:5.2f} s  {point['quality']:6.4g}  {point['translation']}")
    table = Table("Policy", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("lag_s", f"mean {found['scorer']}", "bound at that lag"):
        table.add_column(title, justify="right")
    for row in found["policies"]:
        table.add_row(row["policy"], f"{row['lag_s']:.2f}", f"{row['quality']:.4g}", f"{row['bound']:.4g}")
    console.print(table)
    for key, value in found["signature"].items():
        console.print(f"{key}: {value}", style="dim", soft_wrap=True)
