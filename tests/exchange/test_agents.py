"""Agents of the real SimulEval in simgym, and simgym's policies in it."""

import json

import pytest

from simgym import Sentence, SimgymError, evaluate, load_policy
from simgym.envs.rollout import run_policy
from simgym.evaluation.exchange.live import LivePolicy
from simgym.evaluation.logs import read_log
from simgym.evaluation.options import Options
from simgym.evaluation.peeking import unread_words_test

SOURCES = ["well, the old train is late, again today", "hello", "we stop here and say no more", "it rains, it pours"]
SENTENCES = [Sentence.from_text(source, source.upper(), lang="de") for source in SOURCES]

# It keeps state outside `states`, prints, writes one word a call, and may finish before the source does.
AGENT = """
import os, random
from simuleval.agents import ReadAction, TextToTextAgent, WriteAction
from simuleval.utils import entrypoint

@entrypoint
class Echo(TextToTextAgent):
    @staticmethod
    def add_args(parser):
        parser.add_argument("--wait-k", type=int, required=True)
        parser.add_argument("--loud", action="store_true")

    def reset(self):
        super().reset()
        self.said = 0

    def policy(self):
        print("thinking")
        source, ended = self.states.source, self.states.source_finished
        if source[0] == "raise":
            raise KeyError("no such word")
        if source[0] == "crash":
            os._exit(3)
        if source[0] == "stall" or (len(source) - self.said < self.args.wait_k and not ended):
            return ReadAction()
        word = str(random.random()) if source[0] == "dice" else source[self.said]
        self.said += 1
        return WriteAction(word.upper() if self.args.loud else word, word == "here" or self.said == len(source))
"""


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    return tmp_path / "agent.py"


@pytest.fixture
def in_simuleval(simuleval, tmp_path):
    def run(*arguments):
        (tmp_path / "data.en").write_text("\n".join(SOURCES) + "\n")
        (tmp_path / "data.de").write_text("\n".join(SOURCES).upper() + "\n")
        files = "--source", tmp_path / "data.en", "--target", tmp_path / "data.de", "--output", tmp_path / "theirs"
        simuleval(*arguments, *files)
        log = read_log(tmp_path / "theirs" / "instances.log")
        return [(text, delays.values) for text, delays in zip(log.hypotheses, log.delays, strict=True)]

    return run


def test_an_agent_plays_here_as_it_does_in_simuleval(in_simuleval, agent, cli, tmp_path):
    expected = in_simuleval("--agent", agent, "--wait-k", 3, "--loud")
    assert expected[2] == ("WE STOP HERE", (3, 4, 5))
    spec = f"simuleval:agent={agent},wait-k=3,loud=true"
    result = cli("eval", "--policy", spec, "--data", tmp_path / "data", "--lang", "de", "--quality", "chrf", "--json")
    scores = json.loads(result.out)
    assert scores["signature"]["translator"] == "agent:simuleval@1.1.4:Echo"
    assert scores["al"] == json.loads(cli("score", tmp_path / "theirs", "--quality", "chrf", "--json").out)["al"]
    policy = load_policy(spec)
    for batch_size in (1, 3):
        traces = run_policy(policy, SENTENCES, batch_size=batch_size)
        assert [(trace.translation, trace.delays) for trace in traces] == expected
    assert unread_words_test(policy, SENTENCES[:1], None) == []


def test_an_agents_faults_are_named(simuleval, agent, caplog):
    def play(*sources):
        return run_policy(policy, [Sentence.from_text(source, lang="de") for source in sources])

    policy = load_policy(f"simuleval:agent={agent},args=--wait-k 2")
    with pytest.raises(SimgymError, match="has not finished 'stall'"):
        play("stall")
    with pytest.raises(SimgymError, match=r"answers differently.*--batch-size 1"):
        play("dice a b c", "dice d e f")
    with pytest.raises(SimgymError, match=r"failed on 'raise': KeyError.*agent\.py, line 21"):
        play("raise")
    assert "latency will differ" not in caplog.text
    assert play("it goes , on")[0].translation == "it goes, on" and "latency will differ" in caplog.text
    with pytest.raises(SimgymError, match="exit code 3"):
        play("crash")
    policy = load_policy(f"simuleval:agent={agent},wait-k=2,nonsense=1")
    with pytest.raises(SimgymError, match="unrecognized arguments: --nonsense=1"):
        play("hello")


def test_a_missing_agent_or_venv_is_named(agent, tmp_path, monkeypatch):
    monkeypatch.delenv("SIMGYM_SIMULEVAL_VENV", raising=False)
    monkeypatch.setattr("simgym.policies.simuleval.find_spec", lambda name: None)
    for options, message in (
        ("", "needs agent=FILE.py"),
        (f":agent={tmp_path}/none.py", "Cannot read the SimulEval agent"),
        (f":agent={agent}", "SIMGYM_SIMULEVAL_VENV"),
        (f":agent={agent},venv={tmp_path}", "is not a venv"),
    ):
        with pytest.raises(SimgymError, match=message):
            load_policy("simuleval" + options)


def test_a_policy_plays_in_simuleval_as_it_does_here(in_simuleval, shouting, cli, tmp_path):
    shipped = "simgym.evaluation.exchange.simuleval_agent.SimgymAgent"
    theirs = in_simuleval("--agent-class", shipped, "--policy", "wait-k:k=2", "--lang", "de", "--translator", shouting)
    ours = evaluate("wait-k:k=2", SENTENCES, lang="de", translator=shouting, quality="chrf")
    assert theirs[3][0] == "IT RAINS ,IT POURS", "a late comma leads the next word, and so adds no unit"
    assert [delays for _, delays in theirs] == [trace.delays for trace in ours.traces]
    names, values = (line.split("\t") for line in (tmp_path / "theirs" / "scores.tsv").read_text().splitlines())
    for name, value in zip(names[:5], values, strict=False):
        assert float(value) == pytest.approx(ours.scores[name.lower()], abs=6e-4), name


@pytest.mark.parametrize("policy", ["random", "interpreter", "pretrained"])
def test_a_live_policy_makes_the_moves_of_eval(shouting, policy):
    sentences = [*SENTENCES, Sentence.from_text("so um the the dog barks, and the dog runs off", "x", lang="de")]
    live = LivePolicy(policy, Options(lang="de", translator=shouting))
    for trace in evaluate(policy, sentences, lang="de", translator=shouting, quality="chrf").traces:
        live.reset()
        words = trace.sentence.words
        said = [live.hear(word, last=at == len(words)) for at, word in enumerate(words, start=1)]
        assert "".join(said).replace(" ", "") == trace.translation.replace(" ", "")
        assert tuple(at for at, text in enumerate(said, start=1) for _ in text.split()) == trace.delays


def test_what_needs_unheard_words_cannot_play_live(shouting):
    with pytest.raises(SimgymError, match="unheard words"):
        LivePolicy("psfuture:suffix=true", Options(lang="de", translator=shouting))
