"""What an install holds, and what it imports."""

import ast
import json
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from simgym import SimgymError
from simgym.alignment import load_aligner
from simgym.llm import load_backend
from simgym.llm.weights import load_llm
from simgym.runtime.cluster import spread
from simgym.speech.audio import Audio, read_audio, resample
from simgym.speech.engines import load_engine
from simgym.speech.time_files import read_times

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

DISTRIBUTIONS = {"whisper": ["openai-whisper"], "bitsandbytes": ["bitsandbytes"], "h5py": ["minari"]}
"""Of modules that `make install` leaves out, or that a requirement brings through an extra of its own."""
ELSEWHERE = {
    "TTS": ["simgym/speech/engines/coqui_worker.py"],
    "comet": ["simgym/metrics/comet/serve.py"],
    "simuleval": ["simgym/evaluation/exchange/simuleval_agent.py", "simgym/policies/simuleval_worker.py"],
}
"""These files run in the venv of the library that they import."""
GUARDED = {
    "minari": ["simgym/evaluation/exchange/minari_data.py"],
    "openai": ["simgym/llm/endpoint.py", "simgym/speech/engines/endpoint.py"],
    "ray": ["simgym/runtime/ray_session.py"],
    "simalign": ["simgym/alignment/aligners.py"],
    "soundfile": ["simgym/speech/engines/endpoint.py"],
}
"""Imports from an extra, inside functions that run only after `library` or `require` has found it."""


@pytest.fixture(scope="module")
def sources():
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in ROOT.glob("simgym/**/*.py")}


@pytest.fixture(scope="module")
def provides():
    """Whether one of the requirements gives a module."""
    known = packages_distributions() | DISTRIBUTIONS | {"pydantic_core": ["pydantic"]}

    def check(requirements, module):
        names = {canonicalize_name(Requirement(one).name) for one in requirements}
        return bool(names & set(map(canonicalize_name, known.get(module.partition(".")[0], ()))))

    return check


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from {name.partition(".")[0] for name in names} - {"simgym", *sys.stdlib_module_names}


def test_the_source_imports_only_what_the_base_install_declares(sources, provides):
    strays = [
        (file, module)
        for file, tree in sources.items()
        for module in imported(ast.walk(tree))
        if not provides(PROJECT["dependencies"], module)
        and file not in ELSEWHERE.get(module, ())
        and (file not in GUARDED.get(module, ()) or module in imported(tree.body))
    ]
    assert not strays


def test_each_optional_library_is_in_the_extra_that_its_message_names(sources, provides):
    calls = [
        (node.args[0].value, node.args[2].value.split(","))
        for tree in sources.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("library", "require")
        if isinstance(node.args[0], ast.Constant) and isinstance(node.args[2], ast.Constant)
    ]
    extras = PROJECT["optional-dependencies"]
    assert {extra for _, named in calls for extra in named} == set(extras) - {"dev"}
    assert not [(module, named) for module, named in calls if not any(provides(extras[one], module) for one in named)]


def test_the_tested_versions_satisfy_every_requirement():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    extras = [one for extra, listed in PROJECT["optional-dependencies"].items() if extra != "qlora" for one in listed]
    for wanted in map(Requirement, [*PROJECT["dependencies"], *extras]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("ray", "ray", lambda: list(spread(str, [1], workers=2))),
        ("simalign", "speech", load_aligner),
        ("soundfile", "speech", lambda: read_audio("a.wav")),
        ("soxr", "speech", lambda: resample(Audio(np.ones(9, np.float32), 8000), 16_000)),
        ("praatio.utilities.textgrid_io", "speech", lambda: read_times(Path("a.TextGrid"), "en")),
        ("openai", "speech", lambda: load_engine("openai:base_url=http://127.0.0.1:9/v1,model=x")),
        ("openai", "llm", lambda: load_backend("endpoint:url=http://127.0.0.1:9/v1,model=x")),
        ("accelerate", "llm", lambda: load_llm("unread", "bf16", "cuda")),
        ("bitsandbytes", "qlora", lambda: load_llm("unread", "nf4", "cuda")),
    ],
)
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, module, extra, use):
    monkeypatch.chdir(tmp_path)
    for name in ("a.wav", "a.TextGrid"):
        Path(name).write_text("Never read.")
    monkeypatch.setattr("simgym.llm.weights.resolve_device", str)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SimgymError, match=rf'{module}.*pip install "\.\[{extra}\]"'):
        use()


@pytest.mark.parametrize(("command", "module"), [("sft", "trl"), ("grpo", "peft")])
def test_training_an_llm_names_its_extra(cli, tmp_path, monkeypatch, command, module):
    monkeypatch.setitem(sys.modules, module, None)
    refused = cli("train", command, "--out", tmp_path / "run")
    assert refused.code == 2 and 'pip install ".[llm]"' in refused.err and not (tmp_path / "run").exists()


def test_the_import_and_every_help_page_load_no_heavy_library():
    program = """
import contextlib, io, json, sys
import simgym, typer.main
from simgym.cli.main import app

def paths(command, *path):
    yield path
    for name, inner in getattr(command, "commands", {}).items():
        yield from paths(inner, *path, name)

root, shown = typer.main.get_command(app), {}
for path in paths(root):
    with contextlib.redirect_stdout(io.StringIO()) as page:
        root([*path, "--help"], prog_name="simgym", standalone_mode=False)
    shown[" ".join(path)] = "Usage" in page.getvalue()
simgym.metrics.al_sec
print(json.dumps([shown, list(sys.modules)]))
"""
    shown, modules = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert {"", "demo", "train ppo", "speech render"} <= shown.keys() and all(shown.values())
    assert not {"torch", "transformers", "numba", "matplotlib", "stable_baselines3", "ray", "openai"} & set(modules)


def test_the_wheel_holds_the_whole_package_and_nothing_else(tmp_path):
    # A copy, so that the build leaves nothing in the tree. Its outer folders hold Python files too.
    (tree := tmp_path / "tree").mkdir()
    for name in ("simgym", "benchmarks", "envs", "policies", "tests", "training"):
        shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tree)
    program = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", program], cwd=tree, check=True, capture_output=True)
    [wheel] = tmp_path.glob("simgym-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {path.relative_to(tree).as_posix() for path in tree.glob("simgym/**/*") if path.is_file()}
    assert {"simgym/evaluation/site/static/index.html", "simgym/policies/pretrained.safetensors"} <= held
