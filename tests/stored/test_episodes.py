import json

import pytest
from stored_episodes import ENV_IDS, file_of, hold_every_action, make, reset, step

from simgym.envs.features import FEATURES


def stored(env_id):
    assert file_of(env_id).exists(), "Record a new id with `python tests/stored_episodes.py`."
    return list(map(json.loads, file_of(env_id).read_text(encoding="utf-8").splitlines()))


def leaves(value, path=""):
    if isinstance(value, list):
        value = dict(zip(FEATURES if len(value) == len(FEATURES) else range(len(value)), value, strict=True))
    if not isinstance(value, dict):
        return {path: value}
    return {name: leaf for key, item in value.items() for name, leaf in leaves(item, f"{path}/{key}").items()}


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_the_stored_actions_give_the_stored_observations_masks_rewards_and_traces(env_id):
    for number, expected in enumerate(stored(env_id), start=1):
        if expected.get("seed") is not None:
            env = make(env_id, expected["case"])
        found = reset(env, expected["case"], expected["seed"]) if "case" in expected else step(env, expected["action"])
        assert leaves(found) == pytest.approx(leaves(expected), abs=1e-6), (
            f"{env_id} has changed, at line {number} of {file_of(env_id).name}. Give it a new version."
        )


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_the_stored_episodes_hold_every_action_and_a_masked_one(env_id):
    assert hold_every_action(stored(env_id))
