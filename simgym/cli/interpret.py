"""`simgym speech interpret`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from simgym.cli import options
from simgym.cli.outputs import check_outputs
from simgym.cli.spoken import REPORT, Backend, EngineSpec, Onsets, Overwrite, Whisper, finish, open_engine
from simgym.cli.terminal import output_to_stderr
from simgym.core.errors import SimgymError

_KIND = "interpret"


def interpret(
    clip: Annotated[Path, Argument(help="A recording: WAV, FLAC or MP3.")],
    lang: options.Lang,
    out: options.Out,
    policy: Annotated[str, Option(help="A spec, a trained folder, or module:object.")] = "wait-k:k=3",
    transcript: Annotated[
        Path | None, Option(help="What is said, one sentence a line. Default: what Whisper hears.")
    ] = None,
    references: Annotated[
        Path | None, Option(help="Translations of the transcript, line for line, for --translator reference.")
    ] = None,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    clock: options.ClockSpec = "causal",
    engine: EngineSpec = "espeak-ng",
    onsets: Onsets = "events",
    whisper: Whisper = "openai/whisper-small",
    backend: Backend = "transformers",
    min_match: options.MinMatch = 0.5,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    overwrite: Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Interpret a recording: write a stereo WAV, a picture of the timelines, the traces, and the latency."""
    from simgym.core.files import write_atomically
    from simgym.core.text import language
    from simgym.core.trace_file import write_traces
    from simgym.data.columns import Pair
    from simgym.data.timeline import to_sentences
    from simgym.envs import TALK_ENV_ID
    from simgym.envs.rollout import run_policy
    from simgym.evaluation.run_folder import RUN, RUN_FORMAT, TRACES
    from simgym.policies import load_policy, policy_signature
    from simgym.runtime.clocks import load_clock
    from simgym.runtime.presets import load_preset
    from simgym.speech import render as rendering
    from simgym.speech import timestamps
    from simgym.speech.recognisers import load_recogniser
    from simgym.speech.speaker import Recording
    from simgym.speech.voice import Voice
    from simgym.translators import load_translator
    from simgym.translators.base import check_corpus_size, is_causal

    clip, out, pair = clip.expanduser(), out.expanduser(), Pair(language(source_lang), language(lang))
    transcript, references = transcript and transcript.expanduser(), references and references.expanduser()
    if not _free_to_interpret(out / RUN):
        raise SimgymError(f"{out} holds a run of its own. Choose another --out.")
    wav, picture, stored, run = files = [out / "interpreted.wav", out / "timeline.png", out / TRACES, out / RUN]
    check_outputs([*files, out / REPORT], [clip, transcript, references], overwrite)
    with output_to_stderr(), open_engine(engine) as loaded:
        # All that is cheap to check comes before the models.
        speaker, job = Recording(clip), timestamps.plan(clip, pair, transcript, references)
        player, timing = load_policy(policy), load_clock(clock)
        translator = translator or load_preset(preset).translator(*pair.languages)
        loaded.speak("1", pair.lang, timing.speed)
        recogniser = load_recogniser(whisper, backend, device, cache=not no_cache)
        heard = timestamps.run(job, recogniser, min_match=min_match)
        cached = not (no_cache or timing.computation_aware)
        model = load_translator(translator, lang=lang, source_lang=source_lang, device=device, cache=cached)
        check_corpus_size(model, len(heard.rows))
        traces = run_policy(player, to_sentences(heard.rows, pair), model, clock=timing, talks=True)
        voice = Voice(loaded, onsets=onsets, recogniser=lambda: recogniser, min_match=min_match)
        speeches = rendering.render(traces, voice, wav, speaker=speaker, whole=True)
        rendering.save_timeline(speeches, picture)
    played = {
        "env": TALK_ENV_ID,
        "policy": policy_signature(policy),
        "translator": model.signature,
        "causal": is_causal(model) and is_causal(player),
        "word_times": recogniser.id,
        "talks": True,
    }
    result = rendering.speech_report(speeches, voice, speaker, played)
    # Traces do not say who played them. `score` and `render` take that, and the non-causal mark, from run.json.
    write_atomically(run, json.dumps({"kind": _KIND, "format": RUN_FORMAT, "signature": result["signature"]}, indent=2))
    write_traces(stored, traces)
    result["notes"] += [*heard.notes, "Whisper timed the whole recording beforehand, so recognition adds no lag."]
    if not as_json:
        for trace in traces:
            print(f"[{trace.sentence.offset_s:.1f} s] {trace.sentence.source}\n    {trace.translation}")
    finish(result, speeches, files, [out / REPORT], as_json)


def _free_to_interpret(run: Path) -> bool:
    """Even --overwrite replaces no evaluation and no training run."""
    try:
        return json.loads(run.read_bytes())["kind"] == _KIND
    except OSError:
        return True
    except (ValueError, KeyError, TypeError):
        return False
