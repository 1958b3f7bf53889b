"""`simgym score`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from simgym.cli import options
from simgym.core.errors import SimgymError

if TYPE_CHECKING:
    from simgym.metrics import Scorer

_LOGS = "For logs"


def score(
    run_or_log: Annotated[
        Path, Argument(help="A run folder, traces.jsonl, SimulEval's instances.log or OmniSTEval's resegmented JSONL.")
    ],
    quality: options.Quality = None,
    reward: Annotated[str | None, Option(help="Also give this reward's mean and parts: a spec or a TOML file.")] = None,
    clock: Annotated[str | None, Option(help="Time the same moves on another clock, such as causal:speed=1.1.")] = None,
    preset: Annotated[
        str | None, Option(help="Use this preset's scorers. Default: the run's own, else lite's.")
    ] = None,
    lowercase: Annotated[bool, Option("--lowercase", help="Case-insensitive BLEU.")] = False,
    al_length: Annotated[Literal["reference", "hypothesis"], Option(help="The length AL and AP go by.")] = "reference",
    ter: Annotated[bool, Option(help="TER is the slowest metric.")] = True,
    hallucination: Annotated[
        bool, Option("--hallucination", help="Also give the share of words that alignment finds no source for.")
    ] = False,
    aligner: Annotated[str | None, Option(help="For --hallucination, such as simalign:method=argmax.")] = None,
    lang: Annotated[str | None, Option(help="The target language.", rich_help_panel=_LOGS)] = None,
    source_type: Annotated[
        Literal["text", "speech"] | None, Option(help="Whether delays are words or ms.", rich_help_panel=_LOGS)
    ] = None,
    source: Annotated[Path | None, Option(help="Source transcripts, for COMET.", rich_help_panel=_LOGS)] = None,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    as_json: options.Json = False,
) -> None:
    """Score stored traces under any metric, reward or clock, or score another tool's log. No translator is loaded."""
    from simgym.alignment import load_aligner
    from simgym.cli.tables import print_report
    from simgym.core.text import language
    from simgym.core.trace_file import read_traces
    from simgym.evaluation import rescoring
    from simgym.evaluation.exchange.caveats import Caveats
    from simgym.evaluation.logs import read_log
    from simgym.evaluation.report import check_traces, reference_free, report
    from simgym.metrics import hallucination_rates, load_scorers
    from simgym.rewards import load_reward
    from simgym.runtime.clocks import load_clock

    def load(specs: Sequence[str] | None, lang: str) -> list["Scorer"]:
        return load_scorers(specs, preset=preset or "lite", lang=lang, device=device, cache=not no_cache)

    def usable(scorers: list["Scorer"], references: Sequence[str]) -> tuple[list["Scorer"], list[str]]:
        """As in `eval`, only a scorer that --quality names is an error for want of references."""
        return (scorers, []) if quality or all(map(str.strip, references)) else reference_free(scorers)

    if not hallucination:
        options.refuse({"--aligner": aligner}, "is for --hallucination")
    path = rescoring.find_stored(run_or_log.expanduser())
    # A user's scorer or reward may print.
    with redirect_stdout(sys.stderr):
        if rescoring.holds_traces(path):
            options.refuse({"--source-type": source_type, "--source": source}, f"is for logs, and {path} holds traces")
            traces = read_traces(path)
            check_traces(traces, path)
            target = traces[0].sentence.lang
            if lang and language(lang) != target:
                raise SimgymError(f"{path} holds translations into '{target}', not '{lang}'.")
            run = rescoring.stored_run(path)
            caveats = Caveats.of(run)
            if clock and not load_clock(clock).computation_aware:
                caveats.refuse_dropping_waits(path)
            traces = rescoring.retime(traces, load_clock(clock)) if clock else traces
            specs = quality if quality or preset else run.scorer_specs()
            scorers = load(specs, target)
            paid = load_reward(reward, scorer=scorers[0]) if reward else None
            scorers, notes = usable(scorers, [trace.sentence.reference for trace in traces])
            result = report(traces, scorers, signature=run.signature, lowercase=lowercase, length=al_length, ter=ter)
            caveats.qualify(result)
            if paid:
                rescoring.add_reward(result, traces, paid)
            if hallucination:
                linker = load_aligner(aligner or "simalign", device=device, cache=not no_cache)
                _add_rates(result, hallucination_rates(traces, linker), linker.signature)
        else:
            log = read_log(path, lang=lang, source_type=source_type)
            for_traces = {"--reward": reward, "--clock": clock, "--hallucination": hallucination or None}
            options.refuse(for_traces, f"needs the moves of simgym's traces, and {path} is a log")
            log = rescoring.with_sources(log, source) if source else log
            scorers, notes = usable(load(quality, log.lang), log.references)
            result = rescoring.log_report(log, scorers, lowercase=lowercase, length=al_length, ter=ter)
    result["notes"] += notes
    print_report(result, as_json=as_json)


def _add_rates(result: dict[str, Any], rates: Mapping[str, float | None], aligner: str) -> None:
    if taken := rates.keys() & result.keys():
        raise SimgymError(f"A scorer is named '{taken.pop()}', as --hallucination's result is. Rename the scorer.")
    result |= rates
    result["signature"]["aligner"] = aligner
    unlinked, unheard = rates["hallucination_rate"], rates["prefix_hallucination_rate"]
    if unlinked is None or unheard is None:
        result["notes"].append("No hallucination rate: there is no output.")
    else:
        result["notes"].append(
            f"Hallucination rate: {unlinked:.1%} of words have no link to the source, "
            f"and {unheard:.1%} none to the source that had been heard."
        )
