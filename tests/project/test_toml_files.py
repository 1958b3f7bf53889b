"""Every TOML file in the repository goes through the loader that a user's command would give it to."""

import importlib
import os
from functools import partial
from pathlib import Path

import pytest
from setuptools.config.pyprojecttoml import read_configuration

from simgym import SimgymError, load_policy, load_reward, load_scorer
from simgym.cli.recipes import settings_by_seed
from simgym.evaluation.board.naming import Ids
from simgym.evaluation.board.published import read_published
from simgym.evaluation.suites.file import read_suite
from simgym.runtime.presets import load_preset
from simgym.runtime.settings import read_toml
from simgym.training.llm.settings import GRPOSettings, SFTSettings
from simgym.training.ppo_settings import PPOSettings
from simgym.training.prefix.settings import PrefixSettings

ROOT = Path(__file__).parents[2]
IGNORED = ("build", "dist", "runs")


def toml_files():
    """Not from git, since a copy of the tree may have none. Hidden folders, venvs and output are left out."""
    for folder, inner, names in os.walk(ROOT):
        inner[:] = [name for name in inner if name[0] != "." and not Path(folder, name, "pyvenv.cfg").exists()]
        if Path(folder) == ROOT:
            inner[:] = [name for name in inner if name not in IGNORED]
        yield from (Path(folder, name).relative_to(ROOT) for name in names if name.endswith(".toml"))


def reward(spec):
    return load_reward(spec, scorer=load_scorer("chrf", lang="de"))


def recipe(model, path):
    [settings] = settings_by_seed(model, path, (), {}, ())
    if spec := getattr(settings, "reward", None):
        reward(spec)
    return settings


def baselines(path):
    curves_in = importlib.import_module("kept_runs").curves_in
    specs = {spec for table in read_toml(path) for curve in curves_in(path, table).values() for spec in curve}
    return [load_policy(spec) for spec in specs if "suffix=lm" not in spec]  # Those load a language model each.


LOADERS = {
    "pyproject.toml": read_configuration,
    "training/ppo-*.toml": partial(recipe, PPOSettings),
    "training/prefix-*.toml": partial(recipe, PrefixSettings),
    "training/sft-*.toml": partial(recipe, SFTSettings),
    "training/grpo-*.toml": partial(recipe, GRPOSettings),
    "tests/stored/*/ppo/settings.toml": partial(recipe, PPOSettings),
    "envs/rewards/*.toml": reward,
    "simgym/runtime/preset_files/*.toml": load_preset,
    "policies/baselines.toml": baselines,
    "benchmarks/suites/*.toml": read_suite,
    "benchmarks/published.toml": lambda path: read_published(path, Ids()),
}


def loader_of(path):
    claims = [loader for pattern, loader in LOADERS.items() if Path("/", path).match(f"/{pattern}")]
    assert len(claims) == 1, f"{len(claims)} loaders claim {path}. Name its own in LOADERS."
    return claims[0]


@pytest.fixture(autouse=True)
def _in_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


@pytest.mark.parametrize("path", sorted(toml_files()), ids=str)
def test_it_loads(path):
    assert loader_of(path)(path)


def test_each_loader_has_a_file_and_a_stray_file_has_no_loader():
    assert {loader_of(path) for path in toml_files()} == set(LOADERS.values())
    with pytest.raises(AssertionError, match="0 loaders claim"):
        loader_of(Path("training/dqn-small.toml"))


@pytest.mark.parametrize("pattern", [pattern for pattern in LOADERS if "*" in pattern])
def test_an_unknown_key_would_be_noticed(pattern, tmp_path):
    sample = min(ROOT.glob(pattern))
    (tmp_path / sample.name).write_bytes(b"mistyped = 1\n" + sample.read_bytes())
    with pytest.raises(SimgymError, match="mistyped"):
        LOADERS[pattern](tmp_path / sample.name)
