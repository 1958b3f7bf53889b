import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from simgym import Clock, Sentence, SimgymError, load_corpus, read_traces
from simgym.core.trace_file import dumps, loads
from simgym.evaluation.board.build import build_board
from simgym.evaluation.exchange.importing import import_log, traces_of
from simgym.evaluation.logs import read_log

SOURCE, REFERENCE = "the train arrives late", "der Zug kommt spät"
TEXT = {"prediction": REFERENCE, "delays": [2, 3, 4, 4], "reference": REFERENCE + "\n", "source": SOURCE}
TEXT["source_length"] = 4
SPEECH = TEXT | {"source": ["a.wav"], "source_length": 2000, "delays": [400, 1000, 1001, 2000]}
SPEECH["elapsed"] = [450, 1200, 1900, 2600]
TIMED = "causal:computation_aware=true"


def write(path, *records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def enter(tmp_path):
    def run(*entries, lang="de", rows=({},), **options):
        sentence = {"source": SOURCE, "reference": REFERENCE, "word_ends": [0.5, 1, 1.5, 2]}
        data = write(tmp_path / "data.jsonl", *(sentence | row for row in rows))
        log = write(tmp_path / "theirs" / "instances.log", *entries)
        return import_log(log, data, lang=lang, quality="chrf", **options)

    return run


def said(evaluation):
    return " ".join(evaluation.scores["notes"])


def test_a_text_log_becomes_a_run_with_the_logs_own_latency(enter, cli, tmp_path):
    evaluation = enter(TEXT, out=tmp_path / "run")
    (trace,) = read_traces(tmp_path / "run" / "traces.jsonl")
    assert (trace.translation, trace.delays, trace.commit_times) == (REFERENCE, (2, 3, 4, 4), (1, 1.5, 2, 2))
    signature = json.loads((tmp_path / "run" / "run.json").read_text())["signature"]
    assert signature["translator"].startswith("agent:outside") and signature["policy"].startswith("theirs@")
    rescored = json.loads(cli("score", tmp_path / "run", "--json").out)
    assert rescored == json.loads((tmp_path / "run" / "scores.json").read_text())
    assert rescored["al"] == json.loads(cli("score", tmp_path / "theirs", "--quality", "chrf", "--json").out)["al"]
    assert "→" not in said(evaluation)


def test_imports_stand_in_the_leaderboards_open_track(enter, tmp_path):
    enter(TEXT, out=tmp_path / "runs" / "text", system="theirs")
    enter(
        SPEECH | {"source_length": 2400, "delays": [400, 1000, 1001, 2400]}, clock=TIMED, out=tmp_path / "runs" / "late"
    )
    board = build_board(tmp_path / "runs", data=str(tmp_path / "data.jsonl"), quality="chrf", resamples=100)
    assert not board.refused and [group.track.value for group in board.groups] == ["open", "open"]
    assert any("after the last source word" in note for group in board.groups for note in group.entries[0].notes)


def test_another_import_does_not_replace_a_run_unasked(enter, tmp_path):
    enter(TEXT, out=tmp_path / "run")
    with pytest.raises(SimgymError, match="holds a different run"):
        enter(TEXT | {"delays": [1, 1, 1, 1]}, out=tmp_path / "run")
    assert read_traces(tmp_path / "run" / "traces.jsonl")[0].delays == (2, 3, 4, 4)


def test_milliseconds_are_rounded_up_to_word_ends_and_the_change_is_shown(enter):
    evaluation = enter(SPEECH)
    assert evaluation.traces[0].commit_times == (0.5, 1, 1.5, 2)
    assert "2 of 4 units were committed within" in said(evaluation) and "AL 350.250 → 500.000" in said(evaluation)
    assert "elapsed times are not used" in said(evaluation)
    assert enter(SPEECH, clock=TIMED).traces[0].commit_times == approx((0.5, 1.2, 1.9, 2.6))


def test_a_commit_after_the_last_word_is_never_moved_forward(enter, cli, tmp_path):
    late = SPEECH | {"source_length": 2400, "delays": [400, 1000, 1001, 2400]}
    with pytest.raises(SimgymError, match=r"entry 1: it commits text at 2\.4 s.*computation_aware"):
        enter(late)
    evaluation = enter(late, clock=TIMED, out=tmp_path / "run")
    assert evaluation.traces[0].commit_times[-1] == approx(2.6) and "1 of 4 units were committed after" in said(
        evaluation
    )
    assert evaluation.scores["seconds"] is json.loads(cli("score", tmp_path / "run", "--json").out)["seconds"] is None
    assert "too early" in cli("score", tmp_path / "run", "--clock", "causal").err
    assert "too early" in cli("export", tmp_path / "run", "--out", tmp_path / "log", "--source-type", "speech").err
    with pytest.raises(SimgymError, match="no elapsed times"):
        enter(late | {"elapsed": [0, 0, 0, 0]}, clock=TIMED)


def test_a_late_mark_keeps_its_delay_and_holds_its_word_back(enter):
    evaluation = enter(TEXT | {"prediction": "der Zug , spät", "delays": [1, 2, 3, 4]})
    assert (evaluation.traces[0].translation, evaluation.traces[0].delays) == ("der Zug , spät", (1, 3, 3, 4))
    assert "1 of 4 units wait for the punctuation" in said(evaluation)


def test_other_tokens_and_units_are_mapped_to_the_corpuss(enter):
    split = {"source": "the tr ain arrives late", "source_length": 5, "reference": "火车晚点"}
    evaluation = enter(
        split | {"prediction": "火车 晚 点了", "delays": [2, 3, 4]}, lang="zh", rows=[{"reference": "火车晚点"}]
    )
    assert evaluation.traces[0].delays == (2, 2, 2, 3, 3) and "other source tokens" in said(evaluation)


def test_whole_talks_carry_the_queue_and_a_limit_takes_the_start(enter):
    rows = [{"talk": "a", "offset_s": 0}, {"talk": "a", "offset_s": 2}]
    first, second = enter(TEXT, TEXT, rows=rows, talks=True).traces
    assert second.busy_at_start_s == approx(first.busy_until_s - 2) and second.busy_at_start_s > 0
    assert len(enter(TEXT, TEXT, rows=rows, limit=1).traces) == 1


@pytest.mark.parametrize(
    ("entries", "options", "message"),
    [
        ([TEXT, TEXT], {}, "has 2 entries, and .* has 1 sentences"),
        ([TEXT], {"rows": [{}, {}]}, "--limit 1"),
        ([SPEECH], {"rows": [{"talk": "a"}, {"talk": "a"}]}, "omnisteval longform"),
        ([TEXT | {"source": "the train arrives early"}], {}, "entry 1, does not match .*its source has"),
        ([TEXT | {"reference": "der Bus kommt spät"}], {}, "its reference has"),
        ([TEXT | {"source_length": 8}], {"source_type": "text"}, "source_length is 8"),
        ([TEXT | {"source": "", "reference": None}], {"source_type": "text"}, "neither a source nor a reference"),
        ([SPEECH | {"source_length": 1500}], {}, "its audio lasts 1.5 s"),
        ([SPEECH | {"source_length": 9000}], {"rows": [{"word_ends": None}]}, "timing: estimated"),
        ([TEXT | {"prediction": "ja " * 18, "delays": [4] * 18}], {}, "18 target units, and the rulebook allows 17"),
        ([TEXT], {"clock": "paper"}, "paper's clock"),
        ([TEXT], {"clock": TIMED}, "no elapsed times"),
    ],
)
def test_what_cannot_be_entered_truly_is_refused(enter, tmp_path, entries, options, message):
    with pytest.raises(SimgymError, match=message):
        enter(*entries, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@settings(max_examples=120)
@given(data=st.data(), lang=st.sampled_from(["de", "zh"]), kind=st.sampled_from(["text", "speech", "timed"]))
def test_the_text_is_kept_and_no_unit_comes_earlier_than_logged(tmp_path_factory, data, lang, kind):
    sentence = Sentence.from_text(SOURCE, REFERENCE, lang=lang, word_ends=[0.5, 1, 1, 2])
    units = data.draw(st.lists(st.sampled_from([*"aß,.。", *(["?!", "b,"] if lang == "de" else [])]), max_size=17))
    latest = {"text": 4, "speech": 2000, "timed": 3000}[kind]
    delays = sorted(data.draw(st.lists(st.integers(0, latest), min_size=len(units), max_size=len(units))))
    entry = {"prediction": (" " if lang == "de" else "").join(units), "delays": delays}
    entry["elapsed"] = [delay + 70 * at + 1 for at, delay in enumerate(delays)]
    log = write(tmp_path_factory.getbasetemp() / "any" / "log", (TEXT if kind == "text" else SPEECH) | entry)
    clock = Clock(computation_aware=kind == "timed" and bool(units))
    (trace,), _ = traces_of(read_log(log, lang=lang), load_corpus([sentence], lang=lang), clock)
    assert trace.finished and trace.translation == entry["prediction"] and loads(dumps(trace)) == trace
    ours = trace.delays if kind == "text" else [1000 * at + 1e-6 for at in trace.commit_times]
    theirs = entry["elapsed"] if kind == "timed" else delays
    assert all(new >= old for new, old in zip(ours, theirs, strict=True))


def test_a_real_resegmented_log(public_data):
    corpus = load_corpus(public_data / "acl6060" / "dev", lang="de")
    log = read_log(public_data / "logs" / "acl_dev_resegmented_en-de" / "instances.resegmented.jsonl", lang="de")
    with pytest.raises(SimgymError, match="cannot wait"):
        traces_of(log, corpus, Clock())
    traces, _ = traces_of(log, corpus, Clock(computation_aware=True))
    for trace, text, delays in zip(traces, log.hypotheses, log.delays, strict=True):
        assert trace.units == tuple(text.split())
        assert all(1000 * new >= old - 1e-6 for new, old in zip(trace.commit_times, delays.with_compute, strict=True))
