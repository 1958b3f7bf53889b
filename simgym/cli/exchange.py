"""`simgym export` and `simgym import`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from simgym.cli import options
from simgym.cli.outputs import check_outputs
from simgym.cli.terminal import command_line, output_to_stderr
from simgym.core.errors import SimgymError

app = typer.Typer()

_MINARI = "For Minari. Default: the run's own"
SourceType = Annotated[
    Literal["text", "speech"] | None, Option(help="Whether the log's delays count source words or milliseconds.")
]


@app.command("export")
def export(
    run: Annotated[Path, Argument(help="A run folder, or a traces.jsonl.")],
    out: Annotated[Path, Option(help="The folder to write. For Minari its name ends in a version: wait-3-v0.")],
    to: Annotated[Literal["simuleval", "minari"], Option("--format", help="An instances.log, or a data set.")] = (
        "simuleval"
    ),
    source_type: SourceType = None,
    reward: Annotated[str | None, Option(help="The reward to store.", rich_help_panel=_MINARI)] = None,
    quality: Annotated[str | None, Option(help="The reward's scorer.", rich_help_panel=_MINARI)] = None,
    translator: Annotated[str | None, Option(help="Where the run's model is.", rich_help_panel=_MINARI)] = None,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write a run as a log for SimulEval and OmniSTEval, or as a Minari data set."""
    from simgym.evaluation.rescoring import find_stored, holds_traces

    path, out = find_stored(run.expanduser()), out.expanduser()
    if not holds_traces(path):
        raise SimgymError(f"{path} does not hold simgym's traces. `simgym import` makes a run of another tool's log.")
    if to == "simuleval":
        options.refuse({"--reward": reward, "--quality": quality, "--translator": translator}, "is for --format minari")
        result = _export_log(path, out, source_type or "text", overwrite)
        lines = [f"Wrote {result['sentences']} sentences to {result['log']}. To score them:"]
        lines += [*(f"  {command}" for command in result["commands"]), *result["notes"]]
    else:
        from simgym.evaluation.exchange.minari_data import export_minari

        options.refuse({"--source-type": source_type}, "is for --format simuleval")
        parts = {"reward": reward, "quality": quality, "translator": translator}
        with output_to_stderr():
            result = export_minari(path, out, **parts, device=device, cache=not no_cache, overwrite=overwrite)
        root = out.absolute().parents[result["dataset_id"].count("/")]
        lines = [
            f"Wrote {result['total_episodes']} episodes of {result['total_steps']} steps to {out}.",
            f"With MINARI_DATASETS_PATH={root}, minari.load_dataset({result['dataset_id']!r}) opens it.",
            f"reward: {result['simgym']['reward']}",
        ]
    print(json.dumps(result, indent=2) if as_json else "\n".join(lines))


def _export_log(path: Path, out: Path, source_type: Literal["text", "speech"], overwrite: bool) -> dict[str, Any]:
    from simgym.core.trace_file import read_traces
    from simgym.evaluation.exchange.caveats import Caveats
    from simgym.evaluation.exchange.instances import FILES, LOG, export_instances, scoring_commands
    from simgym.evaluation.report import check_traces
    from simgym.evaluation.rescoring import stored_run

    check_outputs([out / name for name in FILES], [path], overwrite)
    traces = read_traces(path)
    check_traces(traces, path)
    run = stored_run(path)
    if source_type == "speech":
        Caveats.of(run).refuse_dropping_waits(path)
    notes = export_instances(traces, out, source_type=source_type, causal=run.signature.get("causal", True))
    commands = scoring_commands(out, traces[0].sentence.lang)
    return {"log": str(out / LOG), "sentences": len(traces), "commands": commands, "notes": notes}


@app.command("import")
def import_(
    log: Annotated[Path, Argument(help="SimulEval's instances.log, OmniSTEval's resegmented JSONL, or their folder.")],
    data: options.Data,
    lang: options.Lang,
    out: options.Out,
    system: options.System = None,
    training_seed: options.TrainingSeed = None,
    source_type: SourceType = None,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    quality: options.Quality = None,
    clock: Annotated[
        str, Option(help="As in eval. causal:computation_aware=true goes by the log's elapsed times.")
    ] = "causal",
    talks: options.Talks = False,
    device: options.Device = "auto",
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Make a run folder of an outside system's log, for the leaderboard's open track."""
    from simgym.cli.tables import print_report
    from simgym.evaluation.exchange.importing import import_log

    corpus = {"source_lang": source_lang, "limit": limit, "clock": clock, "talks": talks}
    scoring = {"preset": preset, "quality": quality, "device": device, "cache": not no_cache}
    folder = {"out": out, "overwrite": overwrite, "command": command_line()}
    settings: dict[str, Any] = corpus | scoring | folder | {"system": system, "training_seed": training_seed}
    with output_to_stderr():
        evaluation = import_log(log, data, lang=lang, source_type=source_type, **settings)
    print_report(evaluation.scores, as_json=as_json)
