"""Whatever goes wrong, no finished sentence is lost, and the rerun gives the scores of an undisturbed run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from ray_cluster import two_nodes

from simgym.core.errors import SimgymError
from simgym.core.trace_file import read_traces
from simgym.envs.features import FEATURES
from simgym.evaluation import jobs, player, runner
from simgym.evaluation.runner import Evaluation, evaluate
from simgym.evaluation.sweep import folder_name, sweep
from simgym.policies.learned import Learned
from simgym.runtime.cache import open_cache
from simgym.translators import load_translator

SETTINGS = {"data": "sample:test", "lang": "de", "limit": 6, "quality": "chrf"}
FLAGS = [f"--{name}={value}" for name, value in SETTINGS.items()]

# Wait-3, with the mishap that FAULT names once two sentences are in the journal.
POLICY = """
import os, resource, signal, time
from pathlib import Path
from simgym.policies.wait_k import WaitK

def policy(turns):
    fault, journal = os.environ.get("FAULT"), Path("run/journal.jsonl")
    if fault and journal.exists() and journal.read_bytes().count(b"\\n") == 2:
        if fault == "fill the disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (journal.stat().st_size + 100,) * 2)
        else:
            Path("stalled").touch()
            time.sleep(500)
    return WaitK(3)(turns)
"""


@pytest.fixture(scope="module")
def translator():
    return load_translator(lang="de", cache=False)


@pytest.fixture(scope="module")
def undisturbed(translator):
    return evaluate("wait-k:k=3", translator=translator, **SETTINGS)


@pytest.fixture
def rerun(tmp_path, monkeypatch, translator, undisturbed):
    """Evaluate into ./run in this process, check the result, and say how many sentences were already there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIMGYM_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(player, "load_translator", lambda *_, **__: translator)
    (tmp_path / "faulty.py").write_text(POLICY)

    def run():
        evaluation = evaluate("faulty.py:policy", out="run", **SETTINGS)
        assert_same(evaluation, undisturbed)
        assert len((tmp_path / "run" / "traces.jsonl").read_bytes().splitlines()) == 6
        return evaluation.resumed

    return run


def assert_same(evaluation, expected):
    assert evaluation.traces == expected.traces
    assert {**evaluation.scores, "signature": None} == {**expected.scores, "signature": None}


def start(fault):
    command = [sys.executable, "-m", "simgym", "eval", "--policy=faulty.py:policy", "--out=run", "--batch-size=1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *FLAGS], env={**os.environ, "FAULT": fault}, **pipes)


def test_a_second_writer_is_turned_away_and_a_killed_one_is_resumed(tmp_path, rerun, undisturbed):
    with start("stall") as first:
        try:
            while not (tmp_path / "stalled").exists():
                assert first.poll() is None, first.stderr.read()
                time.sleep(0.05)
            for overwrite in (False, True):
                with pytest.raises(SimgymError, match="Another process"):
                    evaluate("faulty.py:policy", out="run", overwrite=overwrite, **SETTINGS)
        finally:
            first.send_signal(signal.SIGKILL)
    assert not (tmp_path / "run" / "scores.json").exists()
    assert rerun() == 2
    survivor = load_translator(lang="de")
    assert_same(evaluate("wait-k:k=3", translator=survivor, **SETTINGS), undisturbed)
    assert survivor.memo.disk_hits


def test_a_full_disk_stops_the_run_with_a_message_and_it_resumes(tmp_path, rerun):
    process = start("fill the disk")
    out, err = process.communicate()
    assert (process.returncode, out) == (2, "") and "Traceback" not in err
    assert err.count("Cannot write the cache") == 1 and "the same command resumes" in err
    assert not (tmp_path / "run" / "journal.jsonl").read_bytes().endswith(b"\n")
    assert rerun() == 2


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (lambda lines: [*lines[:3], lines[3][:200]], 3),
        (lambda lines: [*lines[:3], lines[3][:-1]], 4),
        (lambda lines: [lines[0], b"\0" * 99 + b"\xff\n", lines[2], lines[0]], 2),
        (lambda lines: [lines[0].replace(b'"translation": "', b'"translation": "x'), lines[1]], 1),
        (lambda lines: [lines[0].replace(b'"reference": "', b'"reference": "x'), lines[1]], 1),
    ],
)
def test_damaged_lines_are_played_again(tmp_path, rerun, monkeypatch, damage, kept):
    rerun()
    folder = tmp_path / "run"
    lines = (folder / "traces.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "traces.jsonl").unlink()
    (folder / "journal.jsonl").write_bytes(b"".join(damage(lines)))
    add = runner.RunFolder.add

    def add_then_stop(self, trace):
        add(self, trace)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner.RunFolder, "add", add_then_stop)
        rerun()
    assert not (folder / "scores.json").exists()
    assert rerun() == kept + 1


def test_a_corrupt_cache_changes_no_score(tmp_path, monkeypatch, undisturbed, caplog):
    monkeypatch.setenv("SIMGYM_HOME", str(tmp_path))
    evaluate("wait-k:k=3", **SETTINGS)
    open_cache().close()
    path = open_cache().path
    word = undisturbed.traces[0].units[0].encode()
    path.write_bytes(path.read_bytes().replace(b'["' + word, b'["' + word.swapcase()))
    assert_same(evaluate("wait-k:k=3", **SETTINGS), undisturbed)
    assert caplog.text.count("is damaged") == 1


def test_ray_gives_the_traces_of_one_process_though_a_worker_dies(
    tmp_path, monkeypatch, translator, undisturbed, caplog
):
    here, nodes = tmp_path / "here", tmp_path / "nodes"
    here.mkdir()
    nodes.mkdir()
    (here / "mortal.py").write_text(f"""
import os, signal
from pathlib import Path
from simgym.policies.wait_k import WaitK

def policy(turns):
    mark = Path({str(nodes / "killed")!r})
    if turns.views[0].words[:3] == {undisturbed.traces[4].sentence.words[:3]!r} and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return WaitK(3)(turns)
""")
    pack_code = runner.pack_code

    def pack_and_remove(spec):
        """The nodes share this disk, so take the files away from them."""
        parcel = pack_code(spec)
        if not parcel.files:
            shutil.rmtree(here)
        return parcel

    for module in (jobs, runner):
        monkeypatch.setattr(module, "pack_code", pack_and_remove)
    dice = np.random.default_rng(0)
    Learned([(dice.normal(size=(6, len(FEATURES))), np.zeros(6))]).save(here / "trained")
    trained = evaluate(here / "trained", translator=translator, **SETTINGS)
    specs = [f"{here}/mortal.py:policy", f"{here}/trained"]
    with two_nodes(nodes) as address:
        sweep(specs, ray=address, batch_size=1, out=tmp_path, **SETTINGS)
    for spec, expected in zip(specs, (undisturbed, trained), strict=True):
        folder = tmp_path / folder_name(spec)
        scores = json.loads((folder / "scores.json").read_text())
        assert_same(Evaluation(scores, read_traces(folder / "traces.jsonl"), 0), expected)
    assert "a worker died" in caplog.text
    assert {path.name for path in nodes.glob("home/parcels/*/*/*.*")} == {"mortal.py", "policy.safetensors"}
