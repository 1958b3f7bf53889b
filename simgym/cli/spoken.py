"""What `simgym speech render` and `interpret` share: their options, the engine, and the report."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

if TYPE_CHECKING:
    from simgym.speech.engines import Engine
    from simgym.speech.voice import Speech

EngineSpec = Annotated[
    str, Option("--engine", help="espeak-ng, coqui, openai:base_url=URL,model=NAME, or module:object.")
]
Onsets = Annotated[
    Literal["events", "whisper"],
    Option(help="events: where each unit was placed. whisper: where Whisper hears it, as in the action-space paper."),
]
Whisper = Annotated[str, Option(help="The Whisper model: a hub name or a folder.")]
Backend = Annotated[str, Option(help="What runs Whisper: transformers or openai-whisper.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the files of an earlier rendering.")]

REPORT = "speech.json"


@contextmanager
def open_engine(spec: str) -> Iterator["Engine"]:
    from simgym.speech.engines import load_engine

    engine = load_engine(spec)
    try:
        yield engine
    finally:
        if hasattr(engine, "close"):
            engine.close()


def finish(
    result: dict[str, Any], speeches: Sequence["Speech"], files: Sequence[Path], reports: Sequence[Path], as_json: bool
) -> None:
    from simgym.core.files import write_atomically
    from simgym.speech.render import speech_record

    result["files"] = [str(file) for file in (*files, *reports)]
    for report in reports:
        text = json.dumps({**result, "spoken": list(map(speech_record, speeches))}, indent=2, ensure_ascii=False)
        write_atomically(report, (text + "\n").encode(errors="backslashreplace"))
    if as_json:
        print(json.dumps(result, indent=2))
        return
    print(f"Sentences: {result['sentences']}")
    print(f"On the speech: lag_s {result['lag_s']:.3f}, al_sec {result['al_sec']:.3f}")
    if clock := result["clock"]:
        error = f"A sentence's lag_s differs by {clock['mean_absolute_error_s']:.3f} s on average."
        print(f"On the clock:  lag_s {clock['lag_s']:.3f}, al_sec {clock['al_sec']:.3f}. {error}")
    if result["speaker"]:
        print(f"Left: the speaker, {result['speaker']}. Right: the interpreter.")
        listed = result["files"]
        print(f"Wrote {', '.join(listed)}." if len(listed) < 6 else f"Wrote {len(listed)} files to {files[0].parent}.")
    for note in result["notes"]:
        print(note)
    print("Signature: " + " | ".join(f"{key}={value}" for key, value in result["signature"].items()))
