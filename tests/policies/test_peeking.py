import random
from dataclasses import replace

import pytest

from simgym import Action, Sentence, SimgymError, load_policy
from simgym.envs.rollout import run_policy
from simgym.evaluation.peeking import unread_words_test
from simgym.policies import POLICIES
from simgym.translators.base import is_causal

SENTENCES = [
    Sentence.from_text("We um have seen the old dog, and it slept.", "Wir haben den alten Hund gesehen.", lang="de"),
    Sentence.from_text("The old dog is a guard.", "Er wacht.", lang="de", context=["We have seen the old dog."]),
]
AGENTS = ("prompted", "single-shot", "simuleval")
"""They write their own text, and take this test in tests/llm and tests/exchange."""
VARIANTS = [
    "psfuture:suffix=eos",
    "psfuture:suffix=random",
    "psfuture:suffix=lm,lm_tokens=2,device=cpu",
    "local-agreement:n=1,hold=1",
    "alignatt:threshold=0.3,max_reads=2",
]


@pytest.mark.parametrize("spec", [*(name for name in POLICIES.targets if name not in AGENTS), *VARIANTS])
def test_every_built_in_policy_passes(translator, spec):
    policy = load_policy(spec)
    assert is_causal(policy)
    assert unread_words_test(policy, SENTENCES, translator) == []
    if spec in VARIANTS:
        assert all(trace.delays[0] < 5 for trace in run_policy(policy, SENTENCES, translator)), "it must act early"


def test_the_true_suffix_is_caught(translator):
    peeks = unread_words_test("psfuture:suffix=true", SENTENCES[1:], translator)
    assert peeks and not is_causal(load_policy("psfuture:suffix=true"))
    for peek in peeks:
        assert peek.changed.words[: peek.heard] == peek.sentence.words[: peek.heard]
        assert peek.changed.word_ends[: peek.heard] == peek.sentence.word_ends[: peek.heard]


@pytest.mark.parametrize(
    "secret",
    [
        lambda sentence: sentence.words[-1] == "guard.",
        lambda sentence: sentence.reference == "Er wacht.",
        lambda sentence: len(sentence.words) == 6,
        lambda sentence: sentence.word_ends[-1] == SENTENCES[1].word_ends[-1],
    ],
    ids=["word", "reference", "length", "duration"],
)
def test_each_kind_of_peek_is_caught(translator, secret):
    def policy(turns):
        return [Action.WRITE if secret(sentence) else Action.READ for sentence in turns.sentences]

    policy.causal = False
    timed = replace(SENTENCES[1], word_starts=(0.0, *SENTENCES[1].word_ends[:-1]))
    assert min(peek.step for peek in unread_words_test(policy, [timed], translator)) == 0


def test_what_it_cannot_judge(translator):
    draw = random.Random(0)
    with pytest.raises(SimgymError, match="acts differently on the same sentence"):
        unread_words_test(lambda turns: [draw.choice([0, 3]) for _ in turns.views], SENTENCES, translator)
    with pytest.raises(SimgymError, match="two words or more"):
        unread_words_test("offline", [Sentence.from_text("Hello.", lang="de")], translator)
