"""`simgym prompt`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from simgym.cli import options
from simgym.cli.terminal import command_line, output_to_stderr, plain_console

app = Typer(help="The per-action statistics in a prompted agent's prompt.", no_args_is_help=True)

Model = Annotated[
    str | None, Option(help="A hub name, a folder or endpoint:model=NAME,url=URL. Default: the preset's.")
]
BatchSize = Annotated[int | None, Option(min=1, help="How many sentences are played at once.")]
Out = Annotated[Path, Option(help="Gets a run folder for each setting, and the result.")]


@app.command("statistics")
def statistics(
    lang: options.Lang,
    data: options.Data,
    out: Out,
    policy: Annotated[str, Option(help="prompted or single-shot, with any options.")] = "prompted",
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    model: Model = None,
    clock: options.ClockSpec = "causal",
    device: options.Device = "auto",
    batch_size: BatchSize = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Measure BLEU and AL with each action alone, on a development set. The same command resumes."""
    from simgym.evaluation import prompting

    run = _options(lang, source_lang, preset, model, ["chrf"], clock, device, batch_size, limit, no_cache, overwrite)
    with output_to_stderr():
        measured = prompting.measure(policy, data, out.expanduser(), run)
    if as_json:
        print(measured.model_dump_json(indent=2, exclude_none=True))
        return
    rows = {"none": measured.baseline, **measured.actions}
    _print_table(
        ["action", "BLEU", "AL (s)", "uses"],
        [[name, f"{one.bleu:.2f}", f"{one.al_sec:.3f}", _cell(one.uses, 0)] for name, one in rows.items() if one],
    )
    if unused := [name for name, one in measured.actions.items() if not one.uses]:
        print(f"The model never took {', '.join(unused)}. Such figures reflect the prompt's wording, not the action.")
    print(f"Add this to the policy's options: statistics={out / prompting.STATISTICS}")


@app.command("sway")
def sway(
    policy: Annotated[str, Option(help="prompted or single-shot, with statistics=FILE among its options.")],
    lang: options.Lang,
    data: options.Data,
    out: Out,
    action: Annotated[
        list[str] | None, Option(help="The action to change. Repeatable. Default: partial_summarization and cut.")
    ] = None,
    sentences: Annotated[int, Option(min=1, help="How many of the sentences with the highest AL to take.")] = 100,
    bleu_by: Annotated[float, Option(help="How far beyond the best, or the worst, its BLEU is put.")] = 5.0,
    al_by: Annotated[float, Option(help="The same for its AL, in seconds.")] = 0.3,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    model: Model = None,
    quality: options.Quality = None,
    clock: options.ClockSpec = "causal",
    device: options.Device = "auto",
    batch_size: BatchSize = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Change one action's statistics in the prompt, and count its use. The same command resumes."""
    from simgym.core.actions import Action
    from simgym.evaluation import prompting

    actions = [Action.of(name) for name in action or ("partial_summarization", "cut")]
    run = _options(lang, source_lang, preset, model, quality, clock, device, batch_size, limit, no_cache, overwrite)
    with output_to_stderr():
        result = prompting.sway(
            policy, data, out.expanduser(), run, actions, sentences=sentences, bleu_by=bleu_by, al_by_s=al_by
        )
    if as_json:
        print(json.dumps(result, indent=2, allow_nan=False))
        return
    names = list(dict.fromkeys(one.name for one in actions))
    scores = {"bleu": 2, "chrf": 2} | {name: 4 for name in result["scorers"] if name not in ("bleu", "chrf")}
    scores |= {"al_sec": 3, "masked": 0}
    print(f"The {len(result['sentences'])} of {result['of']} sentences with the highest AL")
    _print_table(
        ["setting", *names, "more uses a sentence (95%)", *scores],
        [
            [
                f"{row.get('action', '')} {row['setting']}".strip(),
                *(str(row["actions"][name]) for name in names),
                _change(row.get("more_uses_a_sentence")),
                *(_cell(row[key], digits) for key, digits in scores.items()),
            ]
            for row in result["runs"]
        ],
    )
    for note in result["notes"]:
        print(note)


def _options(
    lang: str,
    source_lang: str,
    preset: str,
    model: str | None,
    quality: Sequence[str] | None,
    clock: str,
    device: str,
    batch_size: int | None,
    limit: int | None,
    no_cache: bool,
    overwrite: bool,
) -> Any:
    from simgym.evaluation.options import Options

    return Options(
        lang=lang,
        source_lang=source_lang,
        preset=preset,
        translator=model,
        quality=quality,
        clock=clock,
        device=device,
        batch_size=batch_size,
        limit=limit,
        cache=not no_cache,
        overwrite=overwrite,
        progress=True,
        command=command_line(),
    )


def _print_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.table import Column, Table

    table = Table(titles[0], *(Column(title, justify="right") for title in titles[1:]), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    plain_console(wide=True).print(table)


def _cell(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _change(change: Mapping[str, float] | None) -> str:
    return "-" if change is None else "{mean:+.2f} ({low:+.2f} to {high:+.2f})".format(**change)
