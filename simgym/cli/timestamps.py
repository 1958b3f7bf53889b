"""`simgym speech timestamps`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from simgym.cli import options
from simgym.cli.outputs import check_outputs
from simgym.core.errors import SimgymError

if TYPE_CHECKING:
    from simgym.speech.recognisers import WhisperRecogniser
    from simgym.speech.timestamps import Job, Timing


def timestamps(
    audio: Annotated[
        Path,
        Argument(
            help="A WAV, FLAC or MP3 file; a folder of sentence clips (sent_1.wav, sent_2.wav...); "
            "or ready word times: Whisper JSON, TextGrid or CTM."
        ),
    ],
    out: Annotated[Path, Option(help="The corpus to write, a .jsonl file.")],
    transcript: Annotated[
        Path | None, Option(help="What is said, one sentence a line. Default: what Whisper hears.")
    ] = None,
    references: Annotated[Path | None, Option(help="Translations, line for line. Needs --lang.")] = None,
    talks: Annotated[Path | None, Option(help="For clips: the talk's id for each line.")] = None,
    source_lang: Annotated[str, Option(help="The spoken language.")] = "en",
    lang: Annotated[str | None, Option(help="The language of the references.")] = None,
    model: Annotated[
        str, Option(help="A Whisper model's hub name or folder. For openai-whisper, also its own names and .pt files.")
    ] = "openai/whisper-small",
    backend: Annotated[str, Option(help="transformers or openai-whisper.")] = "transformers",
    tier: Annotated[str | None, Option(help="The TextGrid tier with the words. Default: 'words'.")] = None,
    min_match: options.MinMatch = 0.5,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    as_json: options.Json = False,
) -> None:
    """Time each word of a recording, and write a corpus that every environment reads."""
    from simgym.core.text import language
    from simgym.data.columns import Pair
    from simgym.data.writing import write_rows
    from simgym.speech.recognisers import load_recogniser
    from simgym.speech.timestamps import plan

    audio, out = audio.expanduser(), out.expanduser()
    texts = [path and path.expanduser() for path in (transcript, references, talks)]
    if out.suffix.lower() not in (".jsonl", ".ndjson"):
        raise SimgymError(f"--out must be a file whose name ends in .jsonl, not {out}.")
    check_outputs([out], [audio, *texts], overwrite)
    if references and not lang:
        raise SimgymError("--references needs --lang, their language.")
    pair = Pair(language(source_lang), language(lang or source_lang))
    job = plan(audio, pair, texts[0], texts[1], texts[2], tier)
    recogniser = load_recogniser(model, backend, device, cache=not no_cache) if job.needs_recogniser else None
    timing = _with_progress(job, recogniser, min_match)
    write_rows(out, timing.rows)
    words = sum(len(row.word_ends or ()) for row in timing.rows)
    times = recogniser.id if recogniser else audio.name
    if as_json:
        summary = {"sentences": len(timing.rows), "words": words, "match": timing.match, "times": times}
        print(json.dumps({"out": str(out), **summary, "notes": timing.notes}, indent=2))
        return
    print(f"Wrote {out}. Sentences: {len(timing.rows)}. Words: {words}. Times from {times}.")
    if timing.match is not None:
        print(f"{timing.match:.0%} of the transcript was heard.")
    for note in timing.notes:
        print(note)


def _with_progress(job: "Job", recogniser: "WhisperRecogniser | None", min_match: float) -> "Timing":
    from rich.console import Console
    from rich.progress import Progress

    from simgym.speech.timestamps import run

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not (recogniser and console.is_terminal)) as bar:
        task = bar.add_task("Listening", total=len(job.recordings))
        if recogniser and not job.clips:
            recogniser.on_progress = lambda share: bar.update(task, completed=share)
        return run(job, recogniser, min_match=min_match, on_done=lambda: bar.advance(task))
