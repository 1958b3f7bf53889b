import gc
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# torch and transformers leave a million objects, and each full collection would walk them all. See `_settled_heap`.
gc.set_threshold(20_000)

# Ray lowers its workers' priority, and they then starve while other tests keep every core busy.
os.environ.setdefault("RAY_worker_niceness", "0")

SLOW_FILES = """
training/test_ppo.py training/test_llm.py comet/test_worker.py training/test_foresight.py suites/test_shipped.py
evaluation/test_eval_faults.py training/test_prefix.py translators/test_seq2seq.py speech/test_timestamps.py
runtime/test_cluster.py project/test_docs.py benchmarks/test_gpu_check.py evaluation/test_audit.py
translators/test_causal_lm.py alignment/test_simalign.py speech/test_engines.py training/test_ppo_talks.py
policies/test_baselines.py policies/test_peeking.py llm/test_local.py site/test_browser.py envs/test_vector.py
cli/test_play_and_demo.py evaluation/test_eval.py
""".split()
"""They start first, so that no worker is left with a long file after the others have finished."""


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


@pytest.fixture(scope="module", autouse=True)
def _settled_heap():
    """Free the last file's models, and hide what remains, mostly libraries, from later collections."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_bytecode_on_a_full_disk(request, monkeypatch):
    """Under a limit on file size, Python 3.11 keeps a half-written .pyc, which then breaks every import of it."""
    if "full_disk" in request.node.name:
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMGYM_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def public_data():
    """The folder of public corpora and logs, which are not in the repository."""
    if not os.environ.get("SIMGYM_TEST_DATA"):
        pytest.skip("SIMGYM_TEST_DATA is not set")
    return Path(os.environ["SIMGYM_TEST_DATA"]).resolve()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `simgym ...` in this process: its exit code, standard output and standard error."""
    from simgym.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["simgym", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def translator(_own_home):
    """t5-small, English to German, as the `lite` preset runs it on a CPU."""
    from simgym.translators import load_translator

    return load_translator(lang="de", device="cpu")
