import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simgym import Action, Move, Sentence, SimgymError, read_traces, write_traces
from simgym.core.episode import READ, Episode, play
from simgym.core.trace_file import dumps, loads

SENTENCE = Sentence.from_text("um hello there", "Hallo\u2028du", lang="de")
TRACE = play(
    SENTENCE, [Move(Action.DROP), READ, Move(Action.WRITE, "Hallo"), READ, Move(Action.WRITE, "du", final=True)]
)

# Format 1 as it is on users' disks. It must open in every later release.
FORMAT_1 = (
    '{"format": 1, "sentence": {"words": ["um", "hi"], "word_ends": [0.2, 0.5], "reference": "Hallo", '
    '"source_lang": "en", "lang": "de", "index": 0, "talk": "", "context": [], "offset_s": 0.0, "word_starts": null}, '
    '"clock": {"mode": "causal", "speed": 1.0, "computation_aware": false, "rate": {"unit_s": 0.5, "letter_s": 0.0}}, '
    '"busy_at_start_s": 0.0, "translation": "Hallo du", "onsets": [0.5, 1.0], "steps": ['
    '{"action": "DROP", "span": [0, 1], "heard": 1, "time_s": 0.2, "units": 0}, '
    '{"action": "READ", "heard": 2, "time_s": 0.5, "units": 0, "asked": "WRITE"}, '
    '{"action": "WRITE", "text": "Hallo du", "covered": 2, "final": true, "heard": 2, "time_s": 0.5, "units": 2}]}'
)


def test_round_trip(tmp_path):
    write_traces(tmp_path / "new" / "traces.jsonl", [TRACE, TRACE])
    assert read_traces(tmp_path / "new" / "traces.jsonl") == [TRACE, TRACE]


def test_format_1_opens(tmp_path):
    (tmp_path / "t.jsonl").write_text(FORMAT_1)
    [trace] = read_traces(tmp_path / "t.jsonl")
    assert (trace.translation, trace.onsets, trace.steps[1].asked) == ("Hallo du", (0.5, 1.0), Action.WRITE)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda record: record.update(format=2), "format 2"),
        (lambda record: record.update(translation="Guten Tag"), "translation is not"),
        (lambda record: record.update(onsets=[0, 0]), "onsets are not"),
        (lambda record: record["steps"][2].update(time_s=0), "step 3"),
        (lambda record: record["steps"][2].update(action="SHOUT"), "Unknown action"),
        (lambda record: record["steps"][2].pop("text"), "step 3"),
        (lambda record: record["steps"].append(record["steps"][-1]), "step 6"),
        (lambda record: record.update(format="1"), "whole number"),
        (lambda record: record["sentence"].pop("words"), "sentence.words"),
        (lambda record: record.pop("steps"), "not a simgym trace"),
        (lambda record: record.update(busy_at_start_s=float("nan")), "busy_at_start_s"),
        (lambda record: record["sentence"].update(offset_s=float("inf")), "offset must be finite"),
        (lambda record: record["sentence"].update(words=["a"] * 2001), "the limit is 2,000"),
        (lambda record: record["sentence"].update(reference="\ud800"), "half of a character"),
        (lambda record: record.update(notes="o" * 20_000_000), "the limit is 20,000,000"),
    ],
)
def test_an_edited_line_is_refused_with_its_number(tmp_path, edit, cause):
    record = json.loads(dumps(TRACE))
    edit(record)
    (tmp_path / "t.jsonl").write_text(dumps(TRACE) + "\n" + json.dumps(record))
    with pytest.raises(SimgymError, match=f"t.jsonl, line 2: .*{cause}"):
        read_traces(tmp_path / "t.jsonl")


@pytest.mark.parametrize("line", ["[" * 100_000, "9" * 5000], ids=["deep", "long"])
def test_json_that_python_cannot_hold(line):
    with pytest.raises(SimgymError, match="not a simgym trace"):
        loads(line)


TEXT = st.text('aä 好,."\\\r\n\u2028\x85', max_size=6)
SPANS = st.none() | st.tuples(st.integers(0, 3), st.integers(0, 4))
MOVES = st.builds(Move, st.sampled_from(Action), TEXT, SPANS, st.none() | st.integers(0, 4), st.booleans(), TEXT)


@settings(max_examples=150)
@given(st.lists(MOVES, max_size=8), TEXT, st.sampled_from(["de", "zh"]), st.floats(-2, 2))
def test_any_episode_is_read_back(tmp_path, moves, reference, lang, busy_until_s):
    episode = Episode(Sentence.from_text("um we go home", reference, lang=lang), busy_until_s=busy_until_s)
    for move in moves:
        if not episode.done:
            episode.apply(move)
    (tmp_path / "t.jsonl").write_bytes(f"{dumps(episode.trace)}\r\n".encode() * 2)
    assert read_traces(tmp_path / "t.jsonl") == [episode.trace] * 2


def places(value):
    """Every list or object within `value`, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just(10**400)


@settings(max_examples=500)
@given(st.data(), SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.text(max_size=2), SCALARS, max_size=1))
def test_an_edited_value_is_refused_or_leaves_a_sound_trace(data, value):
    record = json.loads(dumps(TRACE))
    holder, key = data.draw(st.sampled_from(list(places(record))))
    holder[key] = value
    try:
        trace = loads(json.dumps(record))
    except SimgymError:
        return
    assert trace.translation == TRACE.translation and trace.onsets == pytest.approx(TRACE.onsets, abs=1e-5)
    json.loads(dumps(trace).encode(), parse_constant=pytest.fail)
