"""`simgym speech render`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from simgym.cli import options
from simgym.cli.align import TIMETABLES
from simgym.cli.outputs import check_outputs
from simgym.cli.spoken import REPORT, Backend, EngineSpec, Onsets, Overwrite, Whisper, finish, open_engine
from simgym.cli.terminal import output_to_stderr
from simgym.core.errors import SimgymError

if TYPE_CHECKING:
    from simgym.speech.voice import Speech


def render(
    run: Annotated[Path, Argument(help="A run folder, traces.jsonl, or the timetables of `simgym speech align`.")],
    out: Annotated[
        Path | None, Option(help="A folder, or a .wav file for one sentence or talk. Without it, only measure.")
    ] = None,
    index: Annotated[int | None, Option(min=0, help="Speak only this sentence of the file, from 0.")] = None,
    talk: Annotated[str | None, Option(help="Speak only this talk, whole.")] = None,
    talks: Annotated[bool, Option("--talks", help="Speak whole talks, with the backlog carried over.")] = False,
    limit: options.Limit = None,
    audio: Annotated[
        Path | None, Option(help="The speaker's recording, or its folder of numbered clips. Default: synthesised.")
    ] = None,
    picture: Annotated[bool, Option("--picture", help="Save the timelines beside each WAV file.")] = False,
    engine: EngineSpec = "espeak-ng",
    speed: Annotated[float | None, Option(help="1.1 is 10% faster. Default: that of the file's clock.")] = None,
    onsets: Onsets = "events",
    whisper: Whisper = "openai/whisper-small",
    backend: Backend = "transformers",
    min_match: options.MinMatch = 0.5,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    overwrite: Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Speak traces or timetables, the speaker left and the interpreter right, and measure their latency."""
    from rich.console import Console
    from rich.progress import track

    from simgym.core.trace import Trace
    from simgym.evaluation.rescoring import find_stored, stored_run
    from simgym.evaluation.run_folder import TRACES
    from simgym.speech import render as rendering
    from simgym.speech.audio import AUDIO_SUFFIXES
    from simgym.speech.recognisers import load_recogniser
    from simgym.speech.speaker import load_speaker
    from simgym.speech.takes import choose_takes, read_records
    from simgym.speech.voice import Voice

    run, out, audio = run.expanduser(), out and out.expanduser(), audio and audio.expanduser()
    path = run / TIMETABLES if (run / TIMETABLES).exists() and not (run / TRACES).exists() else find_stored(run)
    records, played = read_records(path)[:limit], stored_run(path).signature
    takes = choose_takes(records, path, index=index, talk=talk, talks=talks)
    if out is None and (audio or picture):
        raise SimgymError(f"{'--audio' if audio else '--picture'} needs --out.")
    if picture and not isinstance(records[0], Trace):
        raise SimgymError(f"--picture draws the moves of traces, and {path} holds timetables.")
    if audio and audio.is_file() and len(takes) > 1:
        _check_one_recording([record.sentence.talk for take in takes for record in take.records], audio)
    single = out is not None and out.suffix.lower() in AUDIO_SUFFIXES and not out.is_dir()
    if out and single and out.suffix.lower() != ".wav":
        raise SimgymError(f"Speech is written as WAV, so --out is a .wav file or a folder, not {out}.")
    if single and len(takes) > 1:
        raise SimgymError(f"{out} can hold one sentence or talk, not {len(takes)}. Pass --index, --talk or a folder.")
    wavs = [] if out is None else [out] if single else [out / f"{take.name}.wav" for take in takes]
    pictures = [wav.with_suffix(".png") for wav in wavs if picture]
    reports = [out / REPORT] if out and not single else []
    check_outputs([*wavs, *pictures, *reports], [path, audio], overwrite)

    speeches: list[Speech] = []
    with output_to_stderr(), open_engine(engine) as loaded:
        voice = Voice(
            loaded,
            onsets=onsets,
            speed=speed,
            recogniser=lambda: load_recogniser(whisper, backend, device, cache=not no_cache),
            min_match=min_match,
        )
        speaker, console = load_speaker(audio) if out else None, Console(stderr=True)
        for at in track(
            range(len(takes)), "Speaking", console=console, transient=True, disable=not console.is_terminal
        ):
            take = takes[at]
            said = rendering.render(take.records, voice, wavs[at] if wavs else None, speaker=speaker, whole=take.whole)
            if picture:
                rendering.save_timeline(said, pictures[at])
            speeches += said
    result = rendering.speech_report(speeches, voice, speaker, {**played, "talks": takes[0].whole})
    finish(result, speeches, [*wavs, *pictures], reports, as_json)


def _check_one_recording(talks: Sequence[str], audio: Path) -> None:
    if len(set(talks)) > 1 or not talks[0]:
        raise SimgymError(f"{audio} is one recording, but the sentences are not of one talk. Pass --talk or --index.")
