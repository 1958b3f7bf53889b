"""`simgym export --format simuleval`, and what SimulEval 1.1.4 and OmniSTEval make of it."""

import json
import random
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scripted_traces import paced, scripted

from simgym import Action, Clock, Episode, Move, Sentence, load_corpus, write_traces
from simgym.evaluation.exchange.importing import traces_of
from simgym.evaluation.exchange.instances import export_instances
from simgym.evaluation.logs import read_log
from simgym.evaluation.report import report
from simgym.metrics import time_delays, word_delays

CASES = [(lang, source_type) for lang in ("de", "zh") for source_type in ("text", "speech")]


@pytest.fixture
def exported(cli, tmp_path):
    """Export a run that says most of each reference, at several paces. Returns the export and the run's own scores."""

    def export(lang, source_type, spaces=False):
        draw, traces = random.Random(0), []
        for sentence in load_corpus("sample:test", lang=lang, limit=30):
            reference = sentence.reference if lang == "de" else sentence.reference.replace(" ", "")
            units = reference.split() if lang == "de" else reference
            text = (" " if lang == "de" else "").join(unit for unit in units if draw.random() > 0.15) or reference
            reference += " Jiawei Zhou" * spaces
            traces.append(paced(sentence.source, reference, text, draw.choice([1, 3, 30]), lang=lang))
        write_traces(tmp_path / "traces.jsonl", traces)
        result = cli("export", tmp_path, "--out", tmp_path / "my log", "--source-type", source_type, "--json")
        assert result.code == 0, result.err
        own = report(traces, ter=False)
        if source_type == "speech":
            own |= {key: value if key == "ap" else 1000 * value for key, value in own["seconds"].items()}
        return json.loads(result.out), own

    return export


@pytest.mark.parametrize(("lang", "source_type"), CASES)
def test_simuleval_prints_the_runs_scores(exported, simuleval, lang, source_type):
    export, own = exported(lang, source_type)
    names, values = (line.split() for line in simuleval(*shlex.split(export["commands"][0])[1:]).splitlines())
    printed = dict(zip(names, map(float, values[1:]), strict=True))
    assert 30 < printed["BLEU"] < 90
    for name in ("BLEU", "AL", "LAAL", "AP", "DAL", *(["ATD"] if source_type == "speech" else [])):
        assert printed[name] == approx(own[name.lower()], abs=6e-4), name
    # SimulEval has just written its own config.yaml, which calls the target speech if the source is.
    assert read_log(export["log"]).source_type == source_type


@pytest.mark.parametrize(("lang", "source_type"), CASES)
def test_omnisteval_prints_the_runs_scores(exported, omnisteval, lang, source_type):
    export, own = exported(lang, source_type)
    printed = omnisteval(export["commands"][1])
    for name in ("BLEU", "chrF", "AL (CU)", "LAAL (CU)", "AP (CU)", "DAL (CU)", "YAAL (CU)"):
        assert float(printed[name]) == approx(own[name.split()[0].lower()], abs=6e-5), name


def test_spaces_in_a_chinese_reference_count_as_they_do_in_other_tools(exported, omnisteval):
    export, own = exported("zh", "text", spaces=True)
    printed = omnisteval(export["commands"][1])
    for name in ("BLEU", "AL (CU)", "LAAL (CU)", "AP (CU)"):
        assert float(printed[name]) == approx(own[name.split()[0].lower()], abs=6e-5), name


@st.composite
def runs(draw):
    """Any moves that the rulebook accepts, with awkward text."""
    lang, traces = draw(st.sampled_from(["de", "zh"])), []
    text = st.text(st.sampled_from([*'aä,.!"\\ 语。\u2028\xa0\n', "😀"]), max_size=9)
    for _ in range(draw(st.integers(1, 3))):
        source = " ".join(draw(st.lists(st.sampled_from(["the", "train,", "um", "é"]), min_size=1, max_size=5)))
        episode = Episode(Sentence.from_text(source, " ".join(draw(text).split()), lang=lang))
        while not episode.done:
            action = draw(st.sampled_from(Action))
            episode.apply(Move(action, "" if action is Action.READ else draw(text), final=draw(st.booleans())))
        traces.append(episode.trace)
    return traces


@settings(max_examples=60)
@given(traces=runs(), source_type=st.sampled_from(["text", "speech"]))
def test_export_then_read_is_the_identity_and_so_is_import(tmp_path_factory, traces, source_type):
    out = tmp_path_factory.getbasetemp() / "identity"
    export_instances(traces, out, source_type=source_type)
    log, lang = read_log(out / "instances.log"), traces[0].sentence.lang
    assert (log.lang, log.source_type) == (lang, source_type)
    assert log.hypotheses == tuple(trace.translation for trace in traces)
    assert log.references == tuple(trace.sentence.reference for trace in traces)
    for read, trace in zip(log.delays, traces, strict=True):
        own = (word_delays if source_type == "text" else time_delays)(trace)
        assert [*read.values, read.source_length] == approx([*own.values, own.source_length], abs=1e-6)
    back, _ = traces_of(log, load_corpus([trace.sentence for trace in traces], lang=lang), Clock())
    assert [(one.translation, one.delays) for one in back] == [(one.translation, one.delays) for one in traces]


def test_measured_computation_becomes_elapsed(tmp_path):
    episode = Episode(Sentence.from_text("Hi", "Hallo", lang="de", word_ends=[1]), Clock(computation_aware=True))
    episode.apply(Move(Action.WRITE, "Hallo", final=True), compute_s=0.25)
    export_instances([episode.trace], tmp_path, source_type="speech")
    (delays,) = read_log(tmp_path / "instances.log").delays
    assert (delays.values, delays.with_compute) == ((1000,), (1250,))


def test_a_run_that_is_not_causal_stays_so_through_its_log(cli, tmp_path, shouting):
    corpus = "--data", "sample", "--lang", "de", "--limit", 2, "--quality", "chrf"
    cli("eval", "--policy", "wait-k", "--translator", shouting, "--clock", "paper", *corpus, "--out", tmp_path / "run")
    assert "not causal" in cli("export", tmp_path / "run", "--out", tmp_path / "log").out
    scores = json.loads(cli("import", tmp_path / "log", *corpus, "--out", tmp_path / "back", "--json").out)
    assert scores["signature"]["causal"] is False


def test_export_names_empty_output_and_overwrites_only_when_told(cli, tmp_path):
    write_traces(tmp_path / "traces.jsonl", [scripted("Good morning", "Guten Morgen", {})])
    arguments = "export", tmp_path, "--out", tmp_path / "log"
    assert "1 outputs are empty" in cli(*arguments).out
    assert "--overwrite" in cli(*arguments).err and cli(*arguments, "--overwrite").code == 0
    assert "is for --format minari" in cli(*arguments, "--reward", "linear").err
    assert "simgym import" in cli("export", tmp_path / "log", "--out", tmp_path / "again").err
