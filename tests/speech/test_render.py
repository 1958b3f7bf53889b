import json
import wave
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from given_links import SameWords
from scripted_traces import paced, scripted

from simgym import Sentence, SimgymError, read_traces, write_traces
from simgym.core.clock import Clock
from simgym.core.episode import replay
from simgym.core.talk import replay_after
from simgym.data import load_corpus
from simgym.evaluation.report import report
from simgym.metrics import al_sec, lag_s
from simgym.speech.cutting import cut_points
from simgym.speech.engines import Utterance, WordEvent, load_engine
from simgym.speech.render import render, speech_report
from simgym.speech.tape import RATE
from simgym.speech.timed_words import TimedWord
from simgym.speech.timetable import Segment, Timetable, read_timetables, write_timetables
from simgym.speech.voice import Voice

SOURCE = "We are presenting our newest translation model today."
GERMAN = scripted(SOURCE, "", {2: "Wir", 5: "zeigen", 8: "heute unser neuestes Modell."})
CHINESE = scripted(SOURCE, "", {2: "我", 5: "们，", 8: "今天介绍GPT模型。"}, lang="zh")


@pytest.fixture(scope="module")
def voice():
    return Voice(load_engine())


@pytest.fixture
def stored(tmp_path):
    write_traces(tmp_path / "traces.jsonl", [GERMAN, GERMAN])
    return tmp_path / "traces.jsonl"


def channels(path):
    with wave.open(str(path)) as wav:
        assert (wav.getnchannels(), wav.getframerate()) == (2, RATE)
        return np.frombuffer(wav.readframes(wav.getnframes()), np.int16).reshape(-1, 2).T / 32768


def loud(samples, start_s, end_s):
    return np.abs(samples[round(start_s * RATE) : round(end_s * RATE)]).max(initial=0) > 0.005


def in_talk(trace, index, offset_s, talk="a/b"):
    return replace(trace, sentence=replace(trace.sentence, index=index, talk=talk, offset_s=offset_s))


@pytest.mark.parametrize(("trace", "waiting"), [(GERMAN, (0, 1, 2)), (CHINESE, (0, 1, 3))])
def test_reported_onsets_are_where_the_sound_starts(voice, tmp_path, trace, waiting):
    [speech] = render([trace], voice, tmp_path / "x.wav")
    speaker, interpreter = channels(tmp_path / "x.wav")
    assert len(speech.onsets) == len(trace.units) and list(speech.onsets) == sorted(speech.onsets)
    assert all(onset_s >= due_s for onset_s, due_s in zip(speech.onsets, trace.commit_times, strict=True))
    for at in waiting:
        onset_s = speech.onsets[at]
        assert onset_s == trace.commit_times[at]
        assert loud(interpreter, onset_s, onset_s + 0.07) and not loud(interpreter, onset_s - 0.1, onset_s)
    ends = trace.sentence.word_ends
    assert all(loud(speaker, end_s - 0.1, end_s) for end_s in ends) and not loud(speaker, ends[-1] + 0.001, 99)
    assert (speech.lag_s, speech.al_sec) == (lag_s(ends, speech.onsets), al_sec(ends, speech.onsets))


def test_events_inside_a_phrase_are_at_their_words():
    engine, text = load_engine(), "Unser Modell zeigt 2022 große Vorteile"
    spoken, words = engine.speak(text, "de"), text.split()
    points = cut_points(spoken, text, words, spoken.events)
    # A word starts after as much speech as the whole has beyond the words from there on.
    for at in range(1, len(words)):
        rest = engine.speak(" ".join(words[at:]), "de")
        assert points[at] / RATE == pytest.approx((len(spoken.samples) - len(rest.samples)) / RATE, abs=0.08)


def test_units_without_an_event_share_their_time():
    samples = np.r_[np.ones(60), np.zeros(40), np.ones(50)].astype(np.float32)
    events = [WordEvent(0, 0.0), WordEvent(1, 0.3), WordEvent(7, 1.0)]
    points = cut_points(Utterance(samples, 100), "ab c , d", ["ab", "c", ",", "d"], events)
    assert points == [0, 40, 60, 100, 150]


@pytest.mark.parametrize("lang", ["de", "zh"])
def test_the_clock_predicts_the_speech(voice, lang):
    corpus = load_corpus("sample:test", lang=lang, limit=30)
    speeches = [render([paced(one.source, "", one.reference, lang=lang)], voice)[0] for one in corpus]
    assert speech_report(speeches, voice)["clock"]["mean_absolute_error_s"] < 0.15


def test_the_voice_follows_the_clocks_speed(voice):
    offline = scripted(SOURCE, "", {8: "Wir zeigen heute unser neuestes Modell für die Übersetzung"})
    [usual], [fast] = render([offline], voice), render([replay(offline, Clock(speed=1.25))], voice)
    start_s = offline.onsets[0]
    assert (usual.busy_until_s - start_s) / (fast.busy_until_s - start_s) == pytest.approx(1.25, rel=0.06)


def test_a_talk_carries_the_real_queue(cli, tmp_path):
    first = in_talk(GERMAN, 0, 1.0)
    second = replay_after(first, in_talk(GERMAN, 1, 1.0 + GERMAN.sentence.word_ends[-1]))
    write_traces(tmp_path / "traces.jsonl", [first, second])
    assert cli("speech", "render", tmp_path, "--out", tmp_path / "out", "--picture").code == 0
    earlier, later = json.loads((tmp_path / "out/speech.json").read_text())["spoken"]
    assert later["offset_s"] + later["onsets"][0] > earlier["offset_s"] + earlier["onsets"][-1] + 0.5
    assert later["onsets"][0] == pytest.approx(second.onsets[0], abs=0.4) and later["lag_s"] > earlier["lag_s"] + 0.1
    speaker, interpreter = channels(tmp_path / "out/talk-a_b.wav")
    assert not loud(speaker, 0, 1) and not loud(interpreter, 0, 1 + first.onsets[0])
    assert (tmp_path / "out/talk-a_b.png").read_bytes().startswith(b"\x89PNG")

    alone = json.loads(cli("speech", "render", tmp_path, "--index", 1, "--json").out)
    assert alone["sentences"] == 1 and alone["lag_s"] == pytest.approx(later["lag_s"], abs=0.3)
    write_traces(tmp_path / "gap.jsonl", [second])
    assert "Traces are missing" in cli("speech", "render", tmp_path / "gap.jsonl").err

    write_traces(tmp_path / "apart.jsonl", [first, in_talk(GERMAN, 1, second.sentence.offset_s)])
    joined = json.loads(cli("speech", "render", tmp_path / "apart.jsonl", "--talk", "a/b", "--json").out)
    assert joined["clock"]["lag_s"] == pytest.approx(
        np.mean([lag_s(one.sentence.word_ends, one.onsets) for one in (first, second)])
    )


def test_a_timetable_is_spoken_at_its_starts(cli, tmp_path):
    sentence = Sentence.from_text(SOURCE, lang="zh")
    segments = (Segment("我们", 0.5), Segment("用 deep", 3.0), Segment("learning。", 3.0))
    write_timetables(tmp_path / "timetables.jsonl", [Timetable(sentence, segments)])
    result = cli("speech", "render", tmp_path, "--out", tmp_path, "--json")
    [spoken] = json.loads((tmp_path / "speech.json").read_text())["spoken"]
    assert spoken["translation"] == "我们用deep learning。" and (spoken["onsets"][0], spoken["onsets"][2]) == (0.5, 3.0)
    assert json.loads(result.out)["clock"] is None and "synthesised" in json.loads(result.out)["speaker"]


def test_a_recording_is_cut_at_the_sentences_offset(cli, tmp_path):
    import soundfile

    soundfile.write(tmp_path / "talk.flac", np.r_[np.zeros(32_000), np.full(80_000, 0.25)], 16_000)
    write_traces(tmp_path / "t.jsonl", [in_talk(GERMAN, 0, 2.0), in_talk(GERMAN, 1, 9.0)])
    command = ("speech", "render", tmp_path / "t.jsonl", "--audio", tmp_path / "talk.flac", "--out", tmp_path / "x.wav")
    assert cli(*command, "--index", 0).code == 0
    assert channels(tmp_path / "x.wav")[0][200:40_000] == pytest.approx(0.25, abs=0.01)
    before = (tmp_path / "x.wav").read_bytes()
    assert "talk.flac lasts 7.0 s" in cli(*command, "--index", 1, "--overwrite").err
    assert (tmp_path / "x.wav").read_bytes() == before and not list(tmp_path.glob(".*"))

    (clips := tmp_path / "clips").mkdir()
    (tmp_path / "talk.flac").rename(clips / "sent_2.flac")
    command = ("speech", "render", tmp_path / "t.jsonl", "--audio", clips, "--out", tmp_path / "y.wav")
    assert "has no clip 1" in cli(*command, "--index", 0).err
    assert cli(*command, "--index", 1).code == 0
    assert not loud(channels(tmp_path / "y.wav")[0], 0, 1.9)


@pytest.mark.parametrize(("name", "first"), [("sent_", 0), ("LJ001-000", 1)])
def test_timed_clips_are_played_in_step_with_their_words(cli, tmp_path, name, first):
    import soundfile

    (clips := tmp_path / "clips").mkdir()
    lines = []
    for number, silence_s in enumerate((1, 2), start=first):
        soundfile.write(clips / f"{name}{number}.wav", np.r_[np.zeros(8000 * silence_s), np.full(8000, 0.25)], 8000)
        lines.append(f"{name}{number} 1 {silence_s} 1 Hello\n")
    (tmp_path / "times.ctm").write_text("".join(lines))
    (tmp_path / "said.en").write_text("Hello\nHello\n")
    corpus = tmp_path / "timed.jsonl"
    cli("speech", "timestamps", tmp_path / "times.ctm", "--transcript", tmp_path / "said.en", "--out", corpus)
    tables = [Timetable(one, (Segment("Hallo", one.word_ends[0]),)) for one in load_corpus(corpus, lang="de")]
    write_timetables(tmp_path / "timetables.jsonl", tables)
    assert cli("speech", "render", tmp_path, "--audio", clips, "--out", tmp_path).code == 0
    for at, end_s in enumerate((2, 3)):
        speaker, interpreter = channels(tmp_path / f"sentence-{at}.wav")
        assert loud(speaker, end_s - 0.1, end_s) and not loud(speaker, end_s + 0.05, 9)
        assert loud(interpreter, end_s, end_s + 0.2) and not loud(interpreter, 0, end_s)


def test_a_timetable_keeps_its_clock_and_its_marks(voice, tmp_path):
    slow = replay(scripted(SOURCE, "", {2: "Wir zeigen heute", 3: "unser", 8: "Modell."}), Clock(speed=0.6))
    write_timetables(tmp_path / "t.jsonl", [Timetable.of(slow), Timetable.of(slow, merge=False, causal=False)])
    merged, given = (speech_report(render([table], voice), voice) for table in read_timetables(tmp_path / "t.jsonl"))
    assert merged["signature"]["speed"] == "0.6" and "causal" not in merged["signature"]
    assert given["lag_s"] == pytest.approx(render([slow], voice)[0].lag_s, abs=0.01)
    assert [note[:10] for note in merged["notes"] + given["notes"]] == ["The segmen", "Not causal"]


def test_the_papers_clock_is_marked_non_causal(voice):
    speeches = render([replay(GERMAN, Clock("paper"))], voice)
    assert speech_report(speeches, voice, played={"causal": True})["signature"]["causal"] is False


def test_silence_behind_a_backlog_has_the_lag_that_eval_reports(voice):
    first = in_talk(scripted(SOURCE, "", {8: "Wir zeigen heute unser neuestes Modell " * 4}), 0, 0.0)
    traces = [first, replay_after(first, in_talk(scripted(SOURCE, "", {8: ""}), 1, first.sentence.word_ends[-1]))]
    spoken, scored = speech_report(render(traces, voice), voice), report(traces)["lag_s"]
    assert spoken["clock"]["lag_s"] == pytest.approx(scored) and spoken["lag_s"] == pytest.approx(scored, rel=0.1)


def test_an_overlapping_sentence_waits_for_the_last_move_before_it(voice):
    first = in_talk(scripted(SOURCE, "", {1: "Ja", 8: ""}), 0, 0.0)
    second = replay_after(first, in_talk(GERMAN, 1, 0.5))
    assert render([first, second], voice)[1].onsets[0] == pytest.approx(first.sentence.word_ends[-1] - 0.5)


def test_only_an_engine_without_events_has_to_be_understood(voice):
    mishearing = SimpleNamespace(words=lambda audio, lang: [TimedWord("xxx", 0.0, audio.duration_s)])
    [speech] = render([GERMAN], Voice(voice.engine, onsets="whisper", recogniser=lambda: mishearing))
    assert speech.onsets[0] == GERMAN.onsets[0]
    mute = SimpleNamespace(speak=lambda *arguments: replace(voice.engine.speak(*arguments), events=None))
    with pytest.raises(SimgymError, match="--min-match 0"):
        render([GERMAN], Voice(mute, recogniser=lambda: mishearing))
    assert len(render([GERMAN], Voice(mute, recogniser=lambda: mishearing, min_match=0))[0].onsets) == 6


@pytest.mark.parametrize("text", ["", "…", "„ – % <b> [[a]] \x01 z. B. 3,5"])
def test_odd_translations_get_an_onset_for_each_unit(voice, tmp_path, text):
    trace = scripted(SOURCE, "", {8: text})
    [speech] = render([trace], voice, tmp_path / "x.wav")
    assert len(speech.onsets) == len(trace.units) and list(speech.onsets) == sorted(speech.onsets)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--index", 2], "no sentence 2"),
        (["--talk", "x"], "Unknown talk"),
        (["--talks"], "which talk"),
        (["--out", "x.wav"], "one sentence or talk, not 2"),
        (["--out", "x.mp3"], "written as WAV"),
        (["--picture"], "needs --out"),
        (["--speed", 0], "above 0"),
        (["--speed", 3], "speeds from"),
        (["--engine", "espeak"], "Did you mean 'espeak-ng'"),
        (["--engine", "espeak-ng:voice=nobody"], "no voice 'nobody'"),
        (["--out", "traces.jsonl/x"], "not a folder"),
    ],
)
def test_bad_options(cli, stored, monkeypatch, arguments, cause):
    monkeypatch.chdir(stored.parent)
    result = cli("speech", "render", stored, *arguments)
    assert result.code == 2 and cause in result.err


def test_nothing_is_replaced_unasked(cli, stored):
    (mine := stored.with_name("speech.json")).write_text("mine")
    result = cli("speech", "render", stored, "--out", stored.parent)
    assert result.code == 2 and "--overwrite" in result.err and mine.read_text() == "mine"
    assert "neither" in cli("speech", "render", mine).err
    assert cli("speech", "render", stored, "--out", stored.parent, "--overwrite").code == 0
    assert sorted(path.name for path in stored.parent.glob("*.wav")) == ["sentence-0.wav", "sentence-1.wav"]


def test_sentences_of_no_talk_are_not_joined(voice):
    with pytest.raises(SimgymError, match="not one talk"):
        render([GERMAN, GERMAN], voice)


def test_interpret_a_clip(cli, public_data, tmp_path):
    clip = public_data / "audio/LJ001-0002.wav"
    options = ("--lang", "de", "--policy", "wait-k:k=2", "--whisper", "openai/whisper-tiny")
    result = cli("speech", "interpret", clip, *options, "--out", tmp_path, "--json")
    scores, [trace] = json.loads(result.out), read_traces(tmp_path / "traces.jsonl")
    assert "comparatively modern" in trace.sentence.source and "modern" in trace.translation.lower()
    assert scores["lag_s"] == pytest.approx(scores["clock"]["lag_s"], abs=0.2) and scores["signature"]["causal"]
    speaker, interpreter = channels(tmp_path / "interpreted.wav")
    first_s = trace.sentence.offset_s + trace.onsets[0]
    assert loud(speaker, 0, 0.5) and not loud(interpreter, 0, first_s) and loud(interpreter, first_s, first_s + 0.1)
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")


def test_an_interpreted_reference_stays_non_causal(cli, public_data, tmp_path, monkeypatch):
    monkeypatch.setattr("simgym.translators.reference.load_aligner", lambda *_, **__: SameWords())
    mishearing = SimpleNamespace(id="mishearing", words=lambda audio, lang: [TimedWord("xxx", 0.0, audio.duration_s)])
    monkeypatch.setattr("simgym.speech.recognisers.load_recogniser", lambda *_, **__: mishearing)
    (tmp_path / "said.de").write_text("Ein anderer Text")
    (tmp_path / "said.en").write_text("Quite another text, and modern")
    (given := tmp_path / "given.de").write_text("Titel\nGanz modern")
    command = ["speech", "interpret", public_data / "audio/LJ001-0002.wav", "--lang", "de", "--out", tmp_path]
    command += ["--transcript", tmp_path / "said.en", "--min-match", 0, "--references", tmp_path / "said.de"]
    command += ["--policy", "eager", "--translator", f"reference:file={given}"]
    assert "has 2 lines, and the corpus has 1" in cli(*command).err
    given.write_text("Ganz modern")
    assert (cli(*command).code, cli(*command).code, cli(*command, "--overwrite").code) == (0, 2, 0)
    for again in (["speech", "render"], ["score", "--quality", "chrf"]):
        assert json.loads(cli(*again, tmp_path, "--json").out)["signature"]["causal"] is False
    (tmp_path / "run.json").write_text('{"kind": "eval"}')
    assert "a run of its own" in cli(*command, "--overwrite").err
