"""The observation's optional features, from the environment to a stored policy, on t5-small and distilgpt2."""

import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from simgym import Action, Sentence, SimgymError, load_policy
from simgym.envs.features import FEATURES
from simgym.envs.rollout import run_policy
from simgym.evaluation.peeking import unread_words_test
from simgym.evaluation.runner import signed_policy
from simgym.training.ppo import train_ppo
from simgym.training.ppo_settings import PPOSettings
from simgym.translators import State, continuation
from simgym.translators.divergence import EOS, divergences

DATA = [Sentence.from_text(text, "Der Hund schläft.", lang="de") for text in ("The old dog sleeps.", "The cat eats.")]


def observed(translator, divergence):
    """The first sentence's observations while it is heard."""
    env = gym.make("simgym/SiMT-v0", data=DATA[:1], translator=translator, quality="chrf", divergence=divergence)
    rows = [env.reset()[0], *(env.step(Action.READ)[0] for _ in DATA[0].words[1:])]
    assert all(row in env.observation_space for row in rows)
    return np.array(rows)


def test_the_features_are_the_roots_of_psfutures_divergences(translator):
    plain, with_eos, with_both = (observed(translator, divergence) for divergence in (False, True, "lm"))
    assert np.array_equal(with_eos[:, :-1], plain) and np.array_equal(with_both[:, :-1], with_eos)
    prefixes = [DATA[0].words[:heard] for heard in (1, 2, 3)]
    predicted = continuation.LanguageModel().continue_each([(words, "en") for words in prefixes])
    for column, suffixes in ((-2, [EOS] * 3), (-1, predicted)):
        expected = divergences(translator, [State(words, "") for words in prefixes], suffixes)
        assert with_both[:, column] ** 2 == pytest.approx([*expected, 0], abs=1e-6) and max(expected) > 0.01


@pytest.mark.parametrize(("divergence", "added"), [(True, ("divergence",)), ("lm", ("divergence", "lm_divergence"))])
def test_a_policy_trained_on_them_loads_and_is_causal(translator, tmp_path, divergence, added):
    settings = PPOSettings(quality="chrf", divergence=divergence, num_envs=2, round_steps=4, steps=1, imitation_steps=8)
    train_ppo(settings, tmp_path, data=DATA, translator=translator)
    policy = load_policy(tmp_path)
    assert policy.features == (*FEATURES, *added)
    assert unread_words_test(policy, DATA[1:], translator) == []
    for signature in (
        signed_policy(str(tmp_path), policy),
        json.loads((tmp_path / "run.json").read_text())["signature"],
    ):
        assert ("distilgpt2@" in str(signature)) == (divergence == "lm")
    if divergence == "lm":
        with pytest.raises(SimgymError, match="has no language model"):
            run_policy(replace(policy, lm=None), DATA, translator)


@pytest.mark.parametrize("value", ["eos", "false", 2])
def test_another_value_is_refused(value):
    with pytest.raises(SimgymError, match="must be False, True or 'lm'"):
        gym.make("simgym/SiMT-v0", data=DATA, divergence=value)


def test_language_models_share_their_weights_but_not_their_answers():
    one, other = continuation.LanguageModel(), continuation.LanguageModel()
    assert one._weights is other._weights
    for model in (one, other):
        model.continue_each([(("The",), "en")], cache=False)
        assert model._memos[False].misses == 1
