import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from given_links import SameWords
from llm_checkpoints import qwen3

from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.data import load_corpus
from simgym.envs.rollout import run_policy
from simgym.evaluation.peeking import unread_words_test
from simgym.evaluation.runner import evaluate
from simgym.llm import load_backend, prompts
from simgym.llm.endpoint import messages
from simgym.policies import load_policy
from simgym.policies.prompted import Prompted
from simgym.policies.prompting.clusters import Clusters
from simgym.policies.prompting.examples import Examples
from simgym.policies.single_shot import SingleShot


def pair(source, reference="", **more):
    return Sentence.from_text(source, reference, lang="de", **more)


OWN = pair("Zebras graze quietly beside muddy lagoons until xylophones jingle.", "Eigene Lösung.")
POOL = [
    replace(OWN, words=tuple(word.upper() for word in OWN.words)),
    pair("Tom likes Anna today.", "Tom mag. Heute Anna."),
    pair("The dog barks.", "Der Hund bellt."),
    pair("The bank lends money.", "Die Bank verleiht Geld."),
    pair("A puppy wags its tail.", "Ein Welpe wedelt."),
    pair("Interest rates rose.", "Die Zinsen stiegen."),
    OWN,
]
FIGURES = {"lang": "de", "actions": {"drop": {"bleu": 58.94, "al_sec": 0.851}, "cut": {"bleu": 60.28, "al_sec": 0.824}}}


class Scripted:
    """A backend that gives `replies` in turn, and then READ. It keeps what an endpoint would have been sent."""

    signature, batch_size = "scripted", 8

    def __init__(self, *replies):
        self.replies, self.sent = list(replies), []

    def reply(self, asks):
        for ask in asks:
            self.sent.append([message["content"] for message in messages(ask)])
            ask.dialogue.turns.append((ask.cue, self.replies.pop(0) if self.replies else "READ"))
        return [ask.dialogue.turns[-1][1] for ask in asks]


def played(sentence, *replies, kind=Prompted, **options):
    backend = Scripted(*replies)
    (trace,) = run_policy(kind(backend=backend, aligner=SameWords({"mag": "likes"}), **options), [sentence])
    return trace, backend.sent


def masked(trace):
    return sum(step.asked is not None for step in trace.steps)


@pytest.fixture
def figures(tmp_path):
    (tmp_path / "figures.json").write_text(json.dumps(FIGURES))
    return tmp_path / "figures.json"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return load_backend(qwen3(tmp_path_factory.mktemp("qwen3")), device="cpu")


SETTINGS = [
    {},
    {"actions": "salami", "cue": "heard"},
    {"actions": "drop+cut", "k": 3},
    *(
        {"examples": POOL, "shots": 2, "retrieval": retrieval, "show": show, "k": k, "cue": cue}
        for retrieval in ("static", "keywords", "clusters")
        for show, k, cue in (("pairs", 1, "word"), ("turns", 2, "heard"))
    ),
]


@pytest.mark.parametrize(
    "options", SETTINGS, ids=lambda one: ",".join(str(one[key]) for key in one if key != "examples")
)
def test_no_unread_word_is_in_a_prompt_or_steers_one(options, figures):
    agent, k = Prompted(statistics=figures, aligner=SameWords(), **options), options.get("k", 1)

    def prompts_for(sentence):
        agent.backend = Scripted("READ", "WRITE: Ja")
        run_policy(agent, [replace(sentence, context=("The bank is shut.",))])
        return agent.backend.sent

    sent = prompts_for(OWN)
    assert len(sent) == len(OWN.words) - k + 1
    for heard, prompt in enumerate(sent, start=k):
        text = " ".join(prompt).lower()
        assert OWN.words[heard - 1].lower() in text and "eigene" not in text
        assert not [word for word in OWN.words[heard:] if word.lower().strip(".") in text]
    for heard in range(k, len(OWN.words)):
        other = pair(" ".join(OWN.words[:heard]) + " dog barks")
        assert prompts_for(other)[: heard - k + 1] == sent[: heard - k + 1]
    assert agent.steady == (options.get("retrieval", "static") == "static")
    if agent.steady:
        assert all(later[: len(prompt)] == prompt for prompt, later in pairwise(sent))


def test_a_prompt_names_only_its_actions_and_their_statistics(figures):
    sentence = pair("It rains.", context=["Clouds came."])
    _, [[rules, _], _] = played(sentence, actions="cut", statistics=figures)
    assert "SENTENCE_CUT: BLEU 60.28, AL 0.824 s" in rules
    assert not any(text in rules for text in ("DROP", "58.94", "PRONOM", "Clouds", "salami", "<"))
    assert "Clouds came." in played(sentence, actions="pronoun")[1][0][0]
    salami = played(sentence, actions="salami", statistics=figures)[1][0][0]
    assert "salami" in salami and "CUT" not in salami and "BLEU" not in salami


def test_the_words_before_k_come_in_one_message_and_a_refused_move_reads_as_read():
    replies = "DROP: um", "WRITE: Wir", "Sure! gehen", "WRITE: gehen heim."
    trace, sent = played(pair("We um go home."), *replies, k=2)
    assert sent[-1][1:] == ["We um", "DROP: um", "[GO ON]", "WRITE: Wir", "go", "READ", "home. [END]"]
    assert (trace.translation, trace.delays, masked(trace)) == ("Wir gehen heim.", (2, 4, 4), 1)


def test_worked_turns_follow_the_alignment():
    _, [sent] = played(pair("Hello."), examples=POOL[1:], shots=1, show="turns", cue="heard")
    assert sent[1:] == [
        *("Tom", "WRITE: Tom", "Tom likes", "WRITE: mag. Heute"),
        *("Tom likes Anna", "READ", "Tom likes Anna today. [END]", "WRITE: Anna.", "Hello. [END]"),
    ]
    sliced = [pair("Tom likes Anna", "Tom mag. Anna")]
    assert "SENTENCE_CUT: Tom mag." in played(pair("Hello."), examples=sliced, shots=1, show="turns", k=2)[1][0]


def test_retrieved_examples_change_rarely_and_keep_the_turns():
    sentence = pair("Yesterday some big dog saw how bank money went to you.")
    _, sent = played(sentence, "WRITE: Gestern", examples=POOL, shots=1, retrieval="keywords", show="turns", k=1)
    shown = [next(one.source for one in POOL if f"{one.words[-1]} [END]" in prompt) for prompt in sent]
    assert shown[3:] == ["The dog barks."] * 4 + ["The bank lends money."] * 4
    assert sent[-1][-21:-18] == ["Yesterday", "WRITE: Gestern", "some"]


def test_minilm_retrieves_by_meaning_and_context_helps():
    examples = Examples(POOL, 2, "clusters", clusters=3)
    for words, context, wanted in [
        ("My terrier howls at night", [], {"The dog barks.", "A puppy wags its tail."}),
        ("So", ["Loans and mortgages cost more."], {"The bank lends money.", "Interest rates rose."}),
    ]:
        assert {one.source for one in examples.choose(words.split(), context, "en", "de")} == wanted


def test_the_nearest_cluster_comes_before_a_nearer_example():
    angles = {"a": 0, "b": 2, "c": 4, "d": 50, "e": 80, "f": 90, "query": 33}

    def embed(texts):
        return np.array([[np.cos(np.radians(angles[text])), np.sin(np.radians(angles[text]))] for text in texts])

    corpus = load_corpus([pair(name, "x") for name in "abcdef"], lang="de")
    assert Clusters(corpus, embed, 2)(["query"], []) == [2, 1, 0, 3, 4, 5]


@pytest.mark.parametrize("name", ["prompted", "single-shot"])
def test_the_signature_follows_content_and_wording(name, figures, tmp_path, monkeypatch):
    for lang, text in (("en", "A.\n"), ("de", "B.\n")):
        (tmp_path / f"pool.{lang}").write_text(text)
    spec = f"{name}:statistics={figures},examples={tmp_path}/pool.en"
    seen = [load_policy(spec + more).signature for more in ("", ",k=2", ",shots=1", ",show=turns", ",actions=cut")]
    assert load_policy(spec).signature == seen[0]
    for change in (
        lambda: figures.write_text(json.dumps(FIGURES).replace("60.28", "61")),
        lambda: (tmp_path / "pool.de").write_text("C.\n"),
        lambda: monkeypatch.setitem(prompts.MEANINGS, Action.DROP, "skip"),
    ):
        change()
        seen.append(load_policy(spec).signature)
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("shots=2", "need examples=CORPUS"),
        ("examples=sample,clusters=2", "need retrieval=clusters"),
        ("examples=nowhere.jsonl", "no examples at 'nowhere.jsonl'"),
        ("examples=sample:test,shots=99", "too few for shots=99"),
        ("examples={0}/bare.jsonl,shots=1", "Examples need a reference"),
        ("statistics={0}/bare.jsonl", "bare.jsonl: lang"),
        ("statistics={0}/broken.json", "broken.json: not valid JSON"),
        ("statistics={0}/zh.json", "zh.json has statistics for en-zh, not en-de"),
        ("statistics={0}/typo.json", "typo.json.*Unknown action 'drip'"),
        ("actions=drip", "Unknown action 'drip'"),
        ("aligner=simalign", "from Python only"),
        ("backend=endpoint", "Pass --model"),
    ],
)
def test_bad_options(options, cause, tmp_path):
    files = {"bare.jsonl": '{"source": "Hi."}', "broken.json": "{", "zh.json": json.dumps(FIGURES | {"lang": "zh"})}
    for name, text in (files | {"typo.json": json.dumps(FIGURES).replace("drop", "drip")}).items():
        (tmp_path / name).write_text(text)
    with pytest.raises(SimgymError, match=cause):
        agent = load_policy(f"prompted:{options.format(tmp_path)}")
        agent.backend = Scripted()
        run_policy(agent, [OWN])


@pytest.mark.parametrize("options", [{}, {"examples": POOL, "shots": 1, "retrieval": "keywords", "show": "turns"}])
def test_a_random_local_model_makes_only_legal_moves(tiny, options):
    agent, sentences = Prompted(backend=tiny, aligner=SameWords(), **options), [pair("Some dog barks.")]
    (trace,) = run_policy(agent, sentences)
    assert trace.translation and not masked(trace)
    assert unread_words_test(agent, [pair("Dogs bark.")]) == []


PLAN = """Here is my plan.
1. We => READ
Why: the verb -> is missing
2. um => DROP
**3. go** → **WRITE:** Wir gehen
4. home => CUT: heim.
5. now. => WRITE: Jetzt.
5. now. => WRITE: Sofort.
TRANSLATION: Wir gehen heim. Jetzt. Sofort.
1. Another => WRITE: Nein"""
HOME = pair("We um go home now.", "Wir gehen jetzt heim.")


def test_a_single_shot_plan_is_played_and_marked():
    evaluation = evaluate(SingleShot(backend=(backend := Scripted(PLAN))), [HOME], lang="de", quality="chrf")
    (trace,), scores = evaluation.traces, evaluation.scores
    assert (trace.translation, trace.delays) == ("Wir gehen heim. Jetzt. Sofort.", (3, 3, 4, 5, 5))
    assert (scores["actions"]["DROP"], scores["actions"]["SENTENCE_CUT"], scores["masked"]) == (1, 1, 0)
    assert scores["signature"]["causal"] is False and len(backend.sent) == 1 and HOME.source in backend.sent[0][1]
    assert played(HOME, PLAN, kind=SingleShot, k=4)[0].delays == (4, 4, 4, 5, 5)


@pytest.mark.parametrize(
    ("replies", "translation", "delays"),
    [
        (["3. go => WRITE: Wir\nTranslation: Wir gehen"], "Wir gehen", (3, 5)),
        (["3. go => WRITE: Ich\nTRANSLATION: Wir gehen"], "Ich", (3,)),
        (["I cannot.", "TRANSLATION: Wir gehen"], "Wir gehen", (5, 5)),
        (["3. go => SING: Wir\n5. now. => WRITE: gehen"], "gehen", (5,)),
        (["", ""], "", ()),
    ],
)
def test_a_plan_that_falls_short_is_counted(replies, translation, delays):
    trace, sent = played(HOME, *replies, kind=SingleShot)
    assert (trace.translation, trace.delays, masked(trace), len(sent)) == (translation, delays, 1, len(replies))


@pytest.mark.parametrize(
    ("plan", "options"),
    [
        ("3. go => WRITE: Wir\n5. now. => WRITE gehen heim\nTRANSLATION: Wir gehen heim", {}),
        ("1. We => WRITE: Wir\n2. um => DROP\n3. go => WRITE: gehen\n5. now. => WRITE: heim", {"k": 9}),
        ("1. We => WRITE: Wir\n3. go => CUT: gehen\n5. now. => WRITE: heim", {"k": 9}),
        ("3. go => WRITE: Wir\n5. now. => PRONOUN: gehen\n5. now. => WRITE: heim", {"actions": "none"}),
    ],
)
def test_a_refused_move_at_the_last_word_keeps_the_rest_of_the_plan(plan, options):
    trace, _ = played(HOME, plan, kind=SingleShot, **options)
    assert (trace.translation, masked(trace)) == ("Wir gehen heim", 1)


def test_a_single_shot_example_is_a_plan_that_plays():
    _, [[_, question, plan, _], _] = played(OWN, kind=SingleShot, examples=POOL, shots=1, show="turns")
    trace, [sent] = played(POOL[1], plan, kind=SingleShot)
    assert (trace.translation, trace.delays, masked(trace), sent[-1]) == (POOL[1].reference, (1, 2, 2, 4), 0, question)


def test_a_random_local_model_gives_a_single_shot_result(tiny):
    (trace,) = run_policy(SingleShot(backend=tiny), [pair("Hello.")])
    assert trace.finished and trace.translation and masked(trace) == 1
