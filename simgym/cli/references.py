"""`simgym references`."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from simgym.cli import options
from simgym.cli.outputs import check_outputs
from simgym.core.errors import SimgymError

if TYPE_CHECKING:
    from simgym.data.references.corpora import Adapted
    from simgym.data.references.ledger import Ledger
    from simgym.data.references.requests import Request
    from simgym.data.references.results import Reading
    from simgym.data.references.styles import Style
    from simgym.llm import Backend

app = typer.Typer()

LEDGER = "replies.log"
_SHOWN = 10
_BATCH = "Through a Batch API"


@app.command("references")
def references(
    data: options.Data,
    lang: options.Lang,
    out: options.Out,
    actions: Annotated[
        list[str] | None,
        Option(help="Some of cut,drop,summary,pronoun; all; none; or every, for all 16 combinations. Repeatable."),
    ] = None,
    salami: Annotated[bool, Option("--salami", help="Write references by the salami technique.")] = False,
    model: Annotated[
        str | None, Option(help="A hub name, a folder or endpoint:model=NAME, in place of the preset's LLM.")
    ] = None,
    attempts: Annotated[int, Option(min=0, help="How often this run may ask a model for one reference.")] = 3,
    batch: Annotated[
        str | None, Option(help="Write request files for this model, such as gpt-4o.", rich_help_panel=_BATCH)
    ] = None,
    results: Annotated[
        list[Path] | None,
        Option(help="A result or error file, or a folder of them. Repeatable.", rich_help_panel=_BATCH),
    ] = None,
    shard_size: Annotated[int, Option(min=1, max=50_000, help="Requests in a file.", rich_help_panel=_BATCH)] = 10_000,
    temperature: Annotated[float, Option(min=0, max=2, rich_help_panel=_BATCH)] = 0.0,
    seed: Annotated[int, Option(rich_help_panel=_BATCH)] = 0,
    spare_tokens: Annotated[
        int, Option(min=0, help="More room in each reply, for a model that thinks.", rich_help_panel=_BATCH)
    ] = 0,
    skip_failed: Annotated[
        bool, Option("--skip-failed", help="Write the corpora now, without the sentences that have no reference.")
    ] = False,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    device: options.Device = "auto",
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace corpora in the folder. Replies are kept.")] = False,
    as_json: options.Json = False,
) -> None:
    """Have a language model write salami or action-adapted references. Run it again to resume."""
    from simgym.core.text import language
    from simgym.data.columns import Pair
    from simgym.data.loading import read_rows
    from simgym.data.references.corpora import Adapted
    from simgym.data.references.ledger import Ledger
    from simgym.data.references.results import read_results
    from simgym.data.references.shards import BatchModel, write_shards
    from simgym.llm import load_backend
    from simgym.runtime.folders import locked

    styles = _styles(actions or (), salami)
    if batch is not None and (model or not batch.strip() or temperature != temperature):
        raise SimgymError("--batch takes the name of the service's model, in place of --model, and a real temperature.")
    if batch is None and (results or temperature or seed or spare_tokens):
        raise SimgymError("--results, --temperature, --seed and --spare-tokens go with --batch MODEL.")
    pair, out = Pair(language(source_lang), language(lang)), out.expanduser()
    rows, files = read_rows(data, pair)[:limit], _files(results or ())
    check_outputs([out / LEDGER], [], overwrite=True)
    writer = (
        BatchModel(batch.strip(), temperature, seed, spare_tokens)
        if batch
        else load_backend(model, preset=preset, device=device, cache=not no_cache)
    )
    corpora = Adapted.each(out, rows, pair, styles, writer.signature)
    requests = list({request.id: request for corpus in corpora for request in corpus.requests}.values())
    with locked(out):
        for corpus in corpora:
            check_outputs([corpus.path], [Path(data).expanduser(), *files], overwrite or corpus.rows_written() > 0)
        ledger, reading, shards = Ledger(out / LEDGER), None, []
        before = sum(request.id in ledger.accepted for request in requests)
        if isinstance(writer, BatchModel):
            reading = read_results(files, requests, ledger) if files else None
            shards = write_shards(out, writer, requests, ledger, shard_size)
        else:
            _ask(writer, requests, ledger, attempts)
        written = [_finish(corpus, ledger, skip_failed, overwrite) for corpus in corpora]
    lacking = [request for request in requests if request.id not in ledger.accepted]
    summary = {
        "model": writer.signature,
        "sentences": len(rows),
        "requests": len(requests),
        "done": len(requests) - len(lacking),
        "new": len(requests) - len(lacking) - before,
        "corpora": written,
        "lacking": [_lack(request, rows[request.sentence.index].place, ledger, reading) for request in lacking],
        "lines": reading.lines if reading else 0,
        "problems": [problem._asdict() for problem in reading.problems] if reading else [],
        "request_files": list(map(str, shards)),
    }
    print(json.dumps(summary, indent=2) if as_json else _report(summary))
    if (files or not batch) and not all(corpus["path"] for corpus in written):
        raise typer.Exit(1)


def _styles(actions: Sequence[str], salami: bool) -> list["Style"]:
    from simgym.data.references.styles import COMBINATIONS, SALAMI, Style
    from simgym.envs.turns import action_set

    styles = [SALAMI] * salami
    for named in (named.strip().lower().replace("summary", "partial_summarization") for named in actions):
        if named == "every":
            styles += COMBINATIONS
        else:
            styles.append(Style.of(action_set(() if named == "none" else named)))
    if not styles:
        raise SimgymError("Say which references to write: --salami, or --actions with all or a list such as drop,cut.")
    return styles


def _files(given: Sequence[Path]) -> list[Path]:
    files: list[Path] = []
    for path in map(Path.expanduser, given):
        if not (found := sorted(path.glob("[!.]*.jsonl")) if path.is_dir() else [path]):
            raise SimgymError(f"The folder {path} holds no .jsonl file.")
        files += found
    return files


def _ask(backend: "Backend", requests: Sequence["Request"], ledger: "Ledger", attempts: int) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from simgym.data.references.asking import ask_all

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Writing references")
        ask_all(backend, requests, ledger, attempts, lambda done, total: bar.update(task, completed=done, total=total))


def _finish(corpus: "Adapted", ledger: "Ledger", skip_failed: bool, overwrite: bool) -> dict[str, Any]:
    """A file that is up to date is left alone, since someone may have edited it."""
    done = sum(request.id in ledger.accepted for request in corpus.requests)
    is_ready = done == len(corpus.rows) or (skip_failed and done > 0)
    if is_ready and (overwrite or corpus.rows_written() < done):
        corpus.write(ledger)
    return {"style": corpus.mark["style"], "references": done, "path": str(corpus.path) if is_ready else None}


def _lack(request: "Request", place: str, ledger: "Ledger", reading: "Reading | None") -> dict[str, str]:
    if reading and request.id not in reading.mentioned:
        cause = "missing"
    else:
        cause = ", ".join(dict.fromkeys(ledger.faults(request.id))) or ("failed" if reading else "not answered yet")
    return {"custom_id": request.id, "style": request.style.name, "place": place, "cause": cause}


def _report(summary: dict[str, Any]) -> str:
    lines = [f"{summary['done']} of {summary['requests']} distinct requests have a reference ({summary['new']} new)."]
    if problems := summary["problems"]:
        lines.append(f"Of {summary['lines']} result lines: {_counted([one['kind'] for one in problems])}.")
        lines += [f"  {one['place']}: {one['kind']}: {one['detail']}" for one in problems[:_SHOWN]]
    if lacking := [one for one in summary["lacking"] if one["cause"] != "not answered yet"]:
        lines.append(f"Without a reference: {_counted([one['cause'] for one in lacking])}.")
        lines += [f"  {one['place']} ({one['style']}): {one['cause']}" for one in lacking[:_SHOWN]]
    if max(len(problems), len(lacking)) > _SHOWN:
        lines.append("--json lists them all.")
    for corpus in summary["corpora"]:
        if corpus["path"]:
            lines.append(
                f"{corpus['path']}: {corpus['references']} of {summary['sentences']} sentences, model-written."
            )
    if summary["request_files"]:
        lines.append("Submit each of these as a batch, then run this command again with --results FILE:")
        lines += [f"  {path}" for path in summary["request_files"]]
    elif not all(corpus["path"] for corpus in summary["corpora"]):
        lines.append("Run this command again to retry, or add --skip-failed to write the corpora without them.")
    return "\n".join(lines)


def _counted(kinds: Sequence[str]) -> str:
    return "; ".join(f"{count} {kind}" for kind, count in Counter(kinds).most_common())
