"""`simgym data`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from simgym.cli import options
from simgym.core.errors import unknown

if TYPE_CHECKING:
    from simgym.data.download import OnProgress

app = typer.Typer(help="Fetch ACL 60/60, or check a corpus of your own.", no_args_is_help=True)

_TIMING = {
    "words": "given for each word",
    "durations": "spread over each sentence's given duration",
    "estimated": "estimated from word length",
    "mixed": "given for some sentences, estimated for others",
}


@app.command()
def fetch(
    name: Annotated[str, Argument(help="The corpus: acl6060.")],
    source: Annotated[
        str | None, Option("--from", help="The official zip, a folder that it was unpacked to, or a mirror's address.")
    ] = None,
    keep_zip: Annotated[bool, Option("--keep-zip", help="Keep the download, which also holds the audio.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace cached files that hold another text.")] = False,
    as_json: options.Json = False,
) -> None:
    """Download a corpus, check it, and cache its texts, so that --data acl6060:dev and acl6060:eval work."""
    from simgym.data.acl6060 import CREDIT
    from simgym.data.fetching import fetch_acl6060
    from simgym.data.named import NAMED

    if name != "acl6060" and not (name in NAMED and name.startswith("acl6060:")):
        raise unknown("corpus to fetch", name, ["acl6060"])
    with _download_bar() as on_progress:
        fetched = fetch_acl6060(source, overwrite=overwrite, keep_zip=keep_zip, on_progress=on_progress)
    corpora: dict[str, dict] = {
        f"acl6060:{split}": {
            "sentences": len(columns["talk"]),
            "talks": len(set(columns["talk"])),
            "languages": [ending for ending in columns if ending != "talk"],
        }
        for split, columns in fetched.texts.splits.items()
    }
    if as_json:
        result = {"folder": fetched.folder, "corpora": corpora, "written": fetched.written, "zip": fetched.kept_zip}
        print(json.dumps({**result, "warnings": fetched.texts.warnings}, indent=2, default=str))
        return
    print(f"Wrote {fetched.written} files to {fetched.folder}." if fetched.written else f"Already in {fetched.folder}.")
    for corpus, held in corpora.items():
        print(f"{corpus}: {held['sentences']} sentences in {held['talks']} talks; {', '.join(held['languages'])}")
    if fetched.kept_zip:
        print(f"The zip is {fetched.kept_zip}.")
    print(CREDIT)
    for warning in fetched.texts.warnings:
        print(f"Warning: {warning}")


@app.command()
def check(
    data: Annotated[str, Argument(help="What you would pass as --data: a name, a file or a prefix.")],
    lang: Annotated[str | None, Option(help="The target language. By default, the first that the corpus has.")] = None,
    source_lang: options.SourceLang = "en",
    as_json: options.Json = False,
) -> None:
    """Read a corpus as every command does, and print what was understood. Warnings do not change the exit code."""
    from simgym.core.text import language
    from simgym.data.languages import target_languages
    from simgym.data.summary import summarise

    found = [lang] if lang else target_languages(data, source_lang)
    # Where none is found, any language serves: either there are no references, or reading says what is wrong.
    chosen, *others = found or ["en" if language(source_lang) == "de" else "de"]
    summary = summarise(data, lang=chosen, source_lang=source_lang)
    summary["other_langs"] = others
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    talks = f"in {summary['talks']:,} talk{'s' * (summary['talks'] > 1)}" if summary["talks"] else "without talks"
    pair = f"{summary['source_lang']} to {summary['lang']}" if summary["lang"] else f"{summary['source_lang']} only"
    lines = {
        "Sentences": f"{summary['sentences']:,} {talks}; {summary['words']:,} words",
        "Languages": pair + (f"; with --lang also {', '.join(others)}" if others else ""),
        "Times": f"{_TIMING[summary['timing']]}; {summary['speech_s']:,.0f} s of speech",
        "Fingerprint": summary["fingerprint"],
        "First source": summary["first"]["source"],
        "Its reference": summary["first"]["reference"] or "(none)",
    }
    for label, text in lines.items():
        print(f"{label + ':':<15}{text}")
    print("\n".join(f"Warning: {warning}" for warning in summary["warnings"]) or "No warnings.")


@contextmanager
def _download_bar() -> Iterator["OnProgress"]:
    """A bar on standard error, which appears with the first bytes."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    bar = Progress("Downloading", *columns, console=Console(stderr=True))

    def show(have: int, total: int | None) -> None:
        if not bar.task_ids:
            bar.add_task("", total=total, completed=have)
            bar.start()
        bar.update(bar.task_ids[0], total=total, completed=have)

    try:
        yield show
    finally:
        if bar.task_ids:
            bar.stop()
