"""The report on traces, and `simgym score` on stored ones."""

import json
from dataclasses import replace

import pytest
import sacrebleu
from pytest import approx

from simgym.core.actions import Action, Move
from simgym.core.clock import Clock
from simgym.core.episode import READ, Episode, replay
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.trace_file import write_traces
from simgym.evaluation.report import report
from simgym.metrics import lag_s, load_scorer
from simgym.rewards import load_reward

SENTENCE = Sentence.from_text("the train arrives late", "der Zug kommt spät", lang="de", word_ends=[1, 2, 3, 4])


def played(texts, sentence=SENTENCE, clock=None, compute_s=0.0):
    """Commit one of `texts` after each source word."""
    episode = Episode(sentence, clock)
    for text in texts[:-1]:
        if text:
            episode.apply(Move(Action.WRITE, text), compute_s=compute_s)
        episode.apply(READ)
    episode.apply(Move(Action.WRITE, texts[-1], final=True), compute_s=compute_s)
    return episode.trace


WAIT_2 = played(["", "der", "Zug", "kommt spät"])
OFFLINE = played(["", "", "", "Der Zug ist spät"])
SILENT = played([""] * 4)


@pytest.fixture
def run(tmp_path):
    write_traces(tmp_path / "traces.jsonl", [WAIT_2, OFFLINE])
    described = {"signature": {"policy": "[mine]", "reward": "old"}, "settings": {"quality": ["chrf"]}}
    (tmp_path / "run.json").write_text(json.dumps(described))
    return tmp_path


def test_a_report_has_corpus_scores_and_mean_latency():
    result = report([WAIT_2, OFFLINE], signature={"policy": "mine"})
    texts = [WAIT_2.translation, OFFLINE.translation], [[SENTENCE.reference] * 2]
    assert result["bleu"] == approx(sacrebleu.corpus_bleu(*texts).score)
    assert result["chrf"] == approx(sacrebleu.corpus_chrf(*texts).score)
    assert result["ter"] == approx(12.5)
    assert (result["al"], result["seconds"]["al"], result["al_sec"]) == approx((3, 3, (5 / 3 + 3) / 2))
    assert result["seconds"]["ap"] == result["ap"] == approx((13 / 16 + 1) / 2)
    assert (result["yaal"], result["yaal_undefined"]) == (2, 1)
    assert result["actions"] == {**dict.fromkeys(Action.__members__, 0), "READ": 6, "WRITE": 4}
    assert result["quality"] is result["with_compute"] is result["seconds_with_compute"] is None
    assert {"policy", "data", "languages", "clock", "version", "bleu", "chrf", "ter"} <= set(result["signature"])
    assert report([OFFLINE])["yaal"] is None


def test_empty_output_is_counted_and_raises_every_latency():
    alone, with_silence = report([WAIT_2]), report([WAIT_2, SILENT])
    assert (with_silence["sentences"], with_silence["empty"]) == (2, 1)
    for name in ("al_sec", "lag_s", "al", "laal", "ap", "dal", "atd", "yaal", "start_offset", "end_offset"):
        assert with_silence[name] > alone[name], name


def test_masked_actions_are_counted():
    episode = Episode(SENTENCE)
    while not episode.done:
        episode.apply(Move(Action.WRITE))
    assert report([episode.trace])["masked"] == 4


def test_latency_is_given_with_and_without_computation_on_either_clock():
    timed = played(["", "der", "Zug", "kommt spät"], clock=Clock(computation_aware=True), compute_s=1.5)
    for trace in (timed, replay(timed, Clock())):
        result = report([trace])
        assert result["seconds"] == report([WAIT_2])["seconds"]
        # The commits end at 3.5, 5 and 6.5 s.
        assert result["seconds_with_compute"]["start_offset"] == approx(3.5)
        assert result["seconds_with_compute"]["end_offset"] == approx(2.5)
        assert (result["start_offset"], result["with_compute"]["start_offset"]) == (2, 3)


@pytest.mark.parametrize("trace", [WAIT_2, OFFLINE])
def test_the_papers_clock_leaves_the_fields_metrics_alone(trace):
    causal, paper = report([trace]), report([replay(trace, Clock("paper"))])
    assert paper["seconds"] == causal["seconds"]
    assert paper["lag_s"] < causal["lag_s"]


def test_chinese_counts_characters():
    sentence = Sentence.from_text("the train arrives late", "火车 晚点", lang="zh")
    result = report([played(["火", "车", "晚", "点"], sentence)])
    # As in SimulEval, the reference's space counts towards its length: the diagonal takes steps of 4/5.
    assert (result["al"], result["bleu"], result["ter"]) == approx(((1 + 1.2 + 1.4 + 1.6) / 4, 100, 0))


def test_without_references_latency_goes_by_the_hypothesis_and_says_so():
    traces = [WAIT_2, replace(WAIT_2, sentence=replace(SENTENCE, reference=""))]
    result = report(traces)
    assert (result["bleu"], result["chrf"], result["ter"], result["al"]) == (None, None, None, 2)
    assert result["signature"]["al_length"] == "hypothesis"
    assert "1 of 2" in result["notes"][0]
    with pytest.raises(SimgymError, match="needs references"):
        report(traces, [load_scorer("chrf", lang="de")])


def test_no_scorer_overwrites_another_score():
    def al(sources, hypotheses, references):
        return [0.25 * at for at in range(len(sources))]

    scorers = [load_scorer(spec, lang="de") for spec in (al, "chrf", "bleu:tokenize=char")]
    plain, result = report([WAIT_2, OFFLINE]), report([WAIT_2, OFFLINE], scorers)
    assert result["scorers"] == ["al_2", "chrf", "bleu_2"]
    assert result["quality"] == result["al_2"] == 0.125
    assert all(result[name] == plain[name] for name in ("al", "chrf", "bleu"))


def test_scorers_from_one_factory_keep_their_own_scores():
    def constant(value):
        def score(sources, hypotheses, references):
            return [value] * len(sources)

        return load_scorer(score, lang="de")

    result = report([WAIT_2], [constant(0.25), constant(0.75)])
    assert [result[name] for name in result["scorers"]] == [0.25, 0.75]


@pytest.mark.parametrize(
    ("traces", "message"),
    [
        ([], "no traces"),
        ([WAIT_2, replay(WAIT_2, steps=2)], "Trace 2"),
        ([WAIT_2, replace(WAIT_2, sentence=replace(SENTENCE, lang="fr"))], "en-de and en-fr"),
    ],
)
def test_traces_that_make_no_report_are_refused(traces, message):
    with pytest.raises(SimgymError, match=message):
        report(traces)


def test_a_run_is_scored_again_with_its_own_scorer(cli, run):
    expected = report([WAIT_2, OFFLINE], [load_scorer("chrf", lang="de")], signature={"policy": "[mine]"})
    assert json.loads(cli("score", run, "--json").out) == expected
    table = cli("score", run / "traces.jsonl").out
    assert all(text in table for text in ("policy: [mine]", f"{expected['bleu']:.2f}", f"{expected['lag_s']:.3f}"))


def test_another_clock_reward_and_case(cli, run):
    arguments = "--clock", "causal:speed=0.5", "--reward", "linear", "--lowercase", "--no-ter"
    result = json.loads(cli("score", run, *arguments, "--json").out)
    slow = [replay(trace, Clock(speed=0.5)) for trace in (WAIT_2, OFFLINE)]
    assert result["lag_s"] == approx(sum(lag_s(SENTENCE.word_ends, trace.onsets) for trace in slow) / 2)
    assert result["reward"] == approx(sum(load_reward("linear", scorer=load_scorer("chrf", lang="de"))(slow)) / 2)
    assert result["reward"] == approx(sum(result["reward_parts"].values()))
    assert result["bleu"] > report(slow)["bleu"]
    assert result["ter"] is None
    assert f"{result['reward']:.4f}" in cli("score", run, *arguments).out


def test_a_run_without_references_is_scored_again_for_latency(cli, run):
    write_traces(run / "traces.jsonl", [replace(WAIT_2, sentence=replace(SENTENCE, reference=""))])
    result = cli("score", run, "--json")
    assert result.code == 0, result.err
    scores = json.loads(result.out)
    assert (scores["quality"], scores["al"]) == (None, 2)
    assert "No chrf: it needs references." in scores["notes"]
    assert "needs references" in cli("score", run, "--quality", "chrf").err


def test_a_scorer_that_prints_leaves_the_json_whole(cli, run):
    (run / "loud.py").write_text("def loud(s, h, r):\n    print('scoring')\n    return [0.5] * len(h)")
    assert json.loads(cli("score", run, "--quality", f"{run / 'loud.py'}:loud", "--json").out)["loud"] == 0.5


def test_code_that_a_run_folder_names_is_not_started(cli, run):
    (run / "mine.py").write_text(f"open({str(run / 'started')!r}, 'w').close()")
    (run / "run.json").write_text(json.dumps({"signature": {}, "settings": {"quality": [f"{run / 'mine.py'}:f"]}}))
    assert "--quality" in cli("score", run).err
    assert not (run / "started").exists()


@pytest.mark.parametrize("signature", [load_scorer("chrf", lang="de").signature, "bertscore:model=mine@12ab,layer=2"])
def test_a_scorer_that_the_run_got_as_an_object_is_asked_for(cli, run, signature):
    (run / "run.json").write_text(json.dumps({"signature": {}, "settings": {"quality": [signature]}}))
    assert "Pass it, or another, with --quality" in cli("score", run).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--clock", "causal:computation_aware=true"), "no computation times"),
        (("--lang", "fr"), "into 'de', not 'fr'"),
        (("--source-type", "text"), "is for logs"),
    ],
)
def test_options_that_do_not_fit_traces(cli, run, arguments, message):
    result = cli("score", run, *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_damaged_and_missing_runs(cli, run):
    traces = run / "traces.jsonl"
    (run / "run.json").write_text("[]")
    assert "run.json is damaged" in cli("score", run).err
    traces.write_bytes(traces.read_bytes()[:-40])
    assert "traces.jsonl, line 2" in cli("score", run).err
    traces.rename(run / "journal.jsonl")
    assert "has not finished" in cli("score", run).err
    assert cli("score", run / "absent").code == 2
