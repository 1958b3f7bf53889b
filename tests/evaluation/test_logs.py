import csv
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from simgym.core.errors import SimgymError
from simgym.evaluation.logs import read_log
from simgym.evaluation.rescoring import log_report
from simgym.metrics import latency

TEXT = {
    "prediction": "der Zug kommt spät",
    "delays": [2, 3, 4, 4],
    "elapsed": [0, 0, 0, 0],
    "reference": "der Zug kommt spät",
    "source": "the train arrives late",
    "source_length": 4,
}
SPEECH = {
    **TEXT,
    "delays": [1000, 1500, 2000, 2000],
    "elapsed": [1100, 1700, 2300, 2300],
    "source": ["a.wav", "samplerate: 16000 Hz"],
    "source_length": 2000,
}
NOTHING = {"prediction": "", "delays": [], "elapsed": []}


@pytest.fixture
def write(tmp_path):
    def log(*records, encoding="utf-8", newline="\n"):
        lines = [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in records]
        (tmp_path / "instances.log").write_bytes("".join(line + newline for line in lines).encode(encoding))
        return tmp_path / "instances.log"

    return log


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize(("name", "lang"), [("acl_dev_long_en-de_cascade", "de"), ("acl_dev_long_en-zh_fixed", "zh")])
def test_simulevals_published_scores(public_data, name, lang):
    folder = public_data / "logs" / name
    log = read_log(folder / "instances.log", lang=lang)
    result, (published,) = log_report(log), table(folder / "scores.tsv")
    # The published Chinese BLEU is of unsegmented text.
    for metric in ("AL", "LAAL", "AP", "DAL", "ATD", *(["BLEU"] if lang == "de" else [])):
        assert result[metric.lower()] == approx(float(published[metric]), abs=6e-4), metric
    # The published rows do not name their talks, and the Chinese ones are not in the log's order.
    rows = sorted(table(folder / "metrics.tsv"), key=lambda row: float(row["DAL"]))
    for talk, row in zip(sorted(map(latency, log.delays), key=lambda talk: talk["dal"]), rows, strict=True):
        assert [talk[metric.lower()] for metric in row] == approx(list(map(float, row.values())), abs=6e-4)


def test_omnistevals_published_scores(public_data, cli):
    folder = public_data / "logs" / "acl_dev_resegmented_en-de"
    result = json.loads(cli("score", folder, "--lang", "de", "--quality", "chrf", "--no-ter", "--json").out)
    for row in table(folder / "scores.tsv"):
        metric, _, variant = row["metric"].lower().removeprefix("long").partition(" ")
        found = result["with_compute"] if variant == "(ca)" else result
        assert found[metric] == approx(float(row["value"]), abs=6e-5), row


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n")])
def test_a_text_log_with_an_empty_prediction(write, encoding, newline):
    result = log_report(read_log(write(TEXT, TEXT | NOTHING, encoding=encoding, newline=newline), lang="de"))
    assert (result["sentences"], result["empty"], result["latency_unit"]) == (2, 1, "words")
    assert (result["al"], result["atd"]) == (3, 3)
    assert [result[key] for key in ("al_sec", "lag_s", "actions", "seconds", "with_compute")] == [None] * 5


def test_a_speech_log_is_in_milliseconds_and_seconds(write, cli):
    result = log_report(read_log(write(SPEECH), lang="de"))
    assert (result["latency_unit"], result["al"], result["seconds"]["al"]) == ("ms", 1000, 1)
    assert result["seconds_with_compute"]["al"] == approx(1.2)
    assert "1.200" in cli("score", write(SPEECH), "--quality", "chrf").out


def test_a_resegmented_log_with_an_empty_segment(write):
    segment = {"segid": 0, "reference": "der Zug", "source_length": 1000.0, "time_to_recording_end": 9000.0}
    log = read_log(
        write(segment | {"prediction": ""}, segment | {"prediction": "der Zug", "emission_cu": [-100, 1400]})
    )
    result = log_report(log)
    assert (result["empty"], result["yaal"], result["atd"]) == (1, (1000 + 400) / 2, None)


def test_the_language_is_given_configured_or_openly_inferred(write, tmp_path):
    path = write(TEXT | {"prediction": "火车晚点", "reference": "火车晚点"})
    inferred = log_report(read_log(path))
    assert (inferred["bleu"], inferred["al"]) == approx((100, 2))
    assert "'zh'" in inferred["notes"][0]
    (tmp_path / "config.yaml").write_text("source_type: text\ntarget_lang: ja\n")
    assert (read_log(path).lang, read_log(path).notes, read_log(path, lang="zh-CN").lang) == ("ja", (), "zh")
    (tmp_path / "config.yaml").write_text("source_type: text\ntarget_lang: [\n")
    with pytest.raises(SimgymError, match=r"config.yaml, line 2"):
        read_log(path)


def test_an_unclear_source_type_is_asked_for(write):
    path = write(SPEECH | {"source": "talk 1"})
    with pytest.raises(SimgymError, match="--source-type"):
        read_log(path)
    assert read_log(path, source_type="speech").sources == ("",)


def test_a_scorer_that_reads_the_source_needs_transcripts(write, cli, tmp_path):
    (tmp_path / "own.py").write_text("def heard(s, h, r):\n    return [len(text) for text in s]")
    (tmp_path / "talk.en").write_text("the train\n")
    arguments = "score", write(SPEECH), "--quality", f"{tmp_path / 'own.py'}:heard", "--json"
    assert "--source" in cli(*arguments).err
    assert json.loads(cli(*arguments, "--source", tmp_path / "talk.en").out)["quality"] == 9
    (tmp_path / "talk.en").write_text("the\ntrain\n")
    assert "has 2 lines" in cli(*arguments, "--source", tmp_path / "talk.en").err


def test_a_log_has_no_moves_to_reward(write, cli):
    result = cli("score", write(TEXT), "--reward", "linear")
    assert (result.code, "needs the moves" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"prediction": "der', "not valid JSON"),
        ('{"prediction": "a", "prediction": "b"}', "given twice"),
        ("[1]", "neither a simgym trace"),
        (SPEECH | {"index": 0}, "also on line 1"),
        (SPEECH | {"delays": [1000, 2000], "elapsed": [1, 2]}, "2 delays for a prediction of 4 words"),
        (SPEECH | {"delays": [1000, 900, 2000, 2000]}, "run backwards"),
        (SPEECH | {"delays": [1000, float("nan"), 2000, 2000]}, "'delays'"),
        (SPEECH | {"delays": None}, "no 'delays'"),
        (SPEECH | {"elapsed": [1]}, "1 elapsed times for 4"),
        (SPEECH | {"source_length": 0}, "'source_length'"),
        (SPEECH | {"durations": [300]}, "is speech"),
        (SPEECH | {"prediction_spm": ["a"]}, "SentencePiece"),
    ],
)
def test_a_bad_line_is_named(write, second, message):
    with pytest.raises(SimgymError, match=f"instances.log, line 2: .*{message}"):
        read_log(write(SPEECH | {"index": 0}, second))


def test_an_empty_log_is_refused(write):
    with pytest.raises(SimgymError, match="is empty"):
        read_log(write())


def test_entries_come_in_the_order_of_their_index(write):
    log = read_log(write(TEXT | {"index": 10, "reference": "later"}, TEXT | {"index": 2, "reference": "earlier"}))
    assert log.references == ("earlier", "later")


def test_simulevals_config_calls_the_target_speech_when_the_source_is(write, tmp_path):
    (tmp_path / "config.yaml").write_text("source_type: speech\ntarget_type: speech\n")
    assert read_log(write(SPEECH)).hypotheses == (SPEECH["prediction"],)


_TEXTS = st.text(st.sampled_from([*"a ,语\n\x00\u2028", "\ud800"]), max_size=8)
_NUMBERS = st.sampled_from([0, 1, 4, -1, 2.5, 2000, 1e-320, 1e300, 10**400, float("nan")])
_VALUES = st.recursive(
    st.none() | st.booleans() | _NUMBERS | _TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_TEXTS, inner, max_size=2),
    max_leaves=5,
)
_KEYS = st.sampled_from([*TEXT, "index", "emission_cu", "emission_ca", "time_to_recording_end", "causal", "\ud800"])
_DAMAGED_LINES = st.builds(
    lambda record, changes, lost: json.dumps({key: value for key, value in (record | changes).items() if key != lost}),
    st.sampled_from([TEXT, SPEECH, TEXT | NOTHING]),
    st.dictionaries(_KEYS, _VALUES | st.lists(_NUMBERS, min_size=4, max_size=4), max_size=2),
    st.none() | _KEYS,
)
_CONFIGS = st.sampled_from(
    ["", "source_type: text", "source_type: speech\nlang: zh", "source_type: [a]", "lang: {a: b}", "? [a]\n: b", "*a"]
)


@settings(max_examples=300)
@given(st.lists(_DAMAGED_LINES.map(str.encode), min_size=1, max_size=2).map(b"\n".join) | st.binary(), _CONFIGS)
@example(b'{"prediction": "", "source_length": ' + b"9" * 5000 + b"}", "")
@example(b"[" * 100_000, "")
@example(json.dumps(TEXT).encode(), "[" * 600)
@example(json.dumps(TEXT | {"source_length": 1e8, "delays": [1e8] * 4}).encode(), "source_type: text")
@example(json.dumps(SPEECH | {"source_length": 1e-320}).encode(), "")
def test_any_input_gives_a_report_or_a_message(tmp_path_factory, content, config):
    (folder := tmp_path_factory.getbasetemp() / "any-log").mkdir(exist_ok=True)
    (folder / "instances.log").write_bytes(content)
    (folder / "config.yaml").write_text(config)
    try:
        log = read_log(folder / "instances.log")
    except SimgymError as error:
        assert str(folder) in str(error)
    else:
        json.dumps([log.sources, log.hypotheses, log.references], ensure_ascii=False).encode()
        assert json.loads(json.dumps(log_report(log, ter=False), allow_nan=False))["sentences"] == len(log.delays)
