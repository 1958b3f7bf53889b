import sys

import numpy as np
import pytest
from pytest import approx

from simgym import Action, Move, evaluate
from simgym.runtime.specs import import_object

minari = pytest.importorskip("minari")
RUN = {"lang": "de", "quality": "chrf", "limit": 5}


@pytest.fixture
def export(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))
    monkeypatch.setattr("simgym.evaluation.exchange.episodes._BATCH", 3)
    out = tmp_path / "sets" / "simgym" / "mine-v0"
    return lambda *more: cli("export", tmp_path / "run", "--format", "minari", "--out", out, *more)


def at(column, step):
    return {key: values[step] for key, values in column.items()} if isinstance(column, dict) else column[step]


def check_against_the_environment(episodes):
    """Step Gymnasium's own face with the stored actions. Returns the data set."""
    data = minari.load_dataset("simgym/mine-v0")
    env = data.recover_environment()
    assert (data.spec.dataset_id, data.total_episodes) == ("simgym/mine-v0", episodes)
    for episode in data:
        observation, info = env.reset(options={"index": episode.id})
        for step in range(len(episode) + 1):
            np.testing.assert_equal(at(episode.observations, step), observation)
            np.testing.assert_equal(at(episode.infos, step), {key: info[key] for key in episode.infos})
            assert episode.infos["action_mask"].dtype == np.int8 and observation in data.observation_space
            if step < len(episode):
                observation, reward, ended, cut, info = env.step(at(episode.actions, step))
                assert (episode.rewards[step], episode.terminations[step], cut) == (reward, ended, False)
    return data


def stumbling(turns):
    """Every action in turn, whether it is masked or not."""
    return [(len(view.words) + len(view.onsets) + view.last_action) % 6 for view in turns.views]


@pytest.mark.parametrize(
    ("options", "episodes"), [({"reward": "gu2017"}, 5), ({"reward": "default", "talks": True}, 1)]
)
def test_a_data_set_holds_what_the_environment_gives(export, tmp_path, shouting, options, episodes):
    run = evaluate(stumbling, translator=shouting, actions="cut,drop", out=tmp_path / "run", **RUN, **options)
    assert export("--translator", shouting).code == 0
    data = check_against_the_environment(episodes)
    assert sum(episode.infos["masked"].sum() for episode in data) == run.scores["masked"] > 0
    assert sum(episode.rewards.sum() for episode in data) / 5 == approx(run.scores["reward"])


def test_a_run_on_a_real_translator(export, tmp_path, translator):
    evaluate("wait-k:k=3", device="cpu", out=tmp_path / "run", **RUN | {"limit": 1})
    assert "Wrote 1 episodes" in export("--device", "cpu").out
    check_against_the_environment(1)


class Parrot:
    writes_text = True
    signature = "parrot"

    def __call__(self, turns):
        return [
            Move(Action.WRITE, "语言 " + view.words[-1], final=view.source_ended) if view.pending else Move(Action.READ)
            for view in turns.views
        ]


def test_an_agents_run_is_of_the_text_environment(export, tmp_path):
    evaluate(Parrot(), out=tmp_path / "run", **RUN | {"limit": 2, "lang": "zh"})
    assert export().code == 0
    assert check_against_the_environment(2)[0].actions["text"][0].startswith("语言")
    assert "--overwrite" in export().err and export("--overwrite", "--reward", "linear").code == 0
    assert minari.load_dataset("simgym/mine-v0").storage.metadata["simgym"]["reward"].startswith("linear")


def test_what_cannot_be_recorded_is_refused(export, tmp_path, shouting, cli, monkeypatch):
    evaluate("wait-k", translator=shouting, out=tmp_path / "run", **RUN)
    assert "Pass it with --translator" in export().err, "a folder's code runs only when it is asked for"
    assert "the translator here is toy" in export("--translator", "toy_talks:Toy").err
    traces = tmp_path / "run" / "traces.jsonl"
    monkeypatch.setattr(import_object(shouting), "complete", lambda self, states: ["anders"] * len(states))
    assert "the environment answers the action with WRITE" in export("--translator", shouting).err
    assert not (tmp_path / "sets").exists()
    (tmp_path / "thesis-v1").mkdir()
    for name, message in (("data", "wait-3-v0"), ("thesis-v1", "not the folder of a Minari data set")):
        assert message in cli("export", traces, "--format", "minari", "--out", tmp_path / name, "--overwrite").err
    monkeypatch.setitem(sys.modules, "minari", None)
    assert 'pip install ".[minari]"' in export().err
