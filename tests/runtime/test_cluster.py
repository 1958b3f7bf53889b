import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from ray_cluster import TOKEN, two_nodes

from simgym.core.errors import SimgymError
from simgym.runtime.cluster import Share, divide, open_workers, spread
from simgym.runtime.parcels import pack_code, pack_file


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with two_nodes(tmp_path_factory.mktemp("nodes")) as address:
        yield address


def test_one_worker_is_this_process():
    assert list(spread(lambda job: (job, os.getpid()), "ab")) == [(0, ("a", os.getpid())), (1, ("b", os.getpid()))]


@pytest.mark.parametrize(
    ("nodes", "workers", "gpus", "share"),
    [
        ([{"CPU": 16}], 4, True, Share(4, 4, 0)),
        ([{"CPU": 8}, {"CPU": 8}, {}], None, True, Share(2, 8, 0)),
        ([{"CPU": 8}, {"CPU": 8}], 3, True, Share(3, 4, 0)),
        ([{"CPU": 2}], 5, True, Share(5, 0.333, 0)),
        ([{"CPU": 4}, {"CPU": 16, "GPU": 2}], None, True, Share(2, 8, 1)),
        ([{"CPU": 16, "GPU": 1}], 4, True, Share(4, 4, 0.25)),
        ([{"CPU": 16, "GPU": 1}], 4, False, Share(4, 4, 0)),
    ],
)
def test_workers_get_equal_shares_that_fit(nodes, workers, gpus, share):
    assert divide(nodes, workers, gpus=gpus) == share


def test_a_bad_address_is_refused_at_once():
    pytest.importorskip("ray")
    for address in ("head", "ray://127.0.0.1:10001", "127.0.0.1:port", ""):
        with pytest.raises(SimgymError, match="HOST:PORT"):
            list(spread(str, [1], address=address))
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(SimgymError, match="No Ray cluster answers"):
            list(spread(str, [1], address=f"127.0.0.1:{not_listening.getsockname()[1]}"))


def test_jobs_reach_both_nodes_and_survive_a_killed_worker(address, tmp_path, caplog):
    calls = []

    def work(job):
        import ray

        calls.append(job)
        if job == "refuse":
            raise SimgymError("bad input, in one line")
        if job == "kill once" and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if job == "meet":
            (tmp_path / f"{os.getpid()}.met").touch()
            while len(list(tmp_path.glob("*.met"))) < 2:
                time.sleep(0.05)
        yield job, ray.get_runtime_context().get_node_id(), len(calls)

    with open_workers(work, address=address) as workers:
        assert len({node for _, (_, node, _) in workers.stream(["meet", "meet"])}) == 2
        assert [calls for _, (_, _, calls) in workers.stream(["again"])] == [2]
        jobs = ["a", "kill once", "b"]
        assert sorted((place, job) for place, (job, _, _) in workers.stream(jobs)) == list(enumerate(jobs))
        assert "a worker died" in caplog.text
        with pytest.raises(SimgymError) as refused:
            list(workers.stream(["refuse"]))
        assert str(refused.value) == "bad input, in one line"


def test_a_job_that_kills_every_worker_is_given_up(address):
    with pytest.raises(SimgymError, match="3 workers died"):
        list(spread(lambda job: os.kill(os.getpid(), signal.SIGKILL), [1], address=address))


def test_local_workers_stay_on_loopback_and_start_no_api_server():
    pytest.importorskip("ray")
    script = """
import os, ray
from simgym.runtime.cluster import spread
for place, result in spread(lambda job: (job * 2, os.environ["OMP_NUM_THREADS"]), [1, 2], workers=2):
    assert result == (2 * place + 2, "1")
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "raylet" in (processes := ray._private.worker._global_node.all_processes) and "dashboard" not in processes
assert not ray.is_initialized()
"""
    variables = {**os.environ, "OMP_NUM_THREADS": "2", "RAY_AUTH_TOKEN": TOKEN}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("spec", ["{name}:answer", "{name}.py:answer"])
def test_a_users_code_travels_with_the_modules_beside_it(spec, tmp_path, monkeypatch):
    here, there, name = tmp_path / "here", tmp_path / "there", f"travels_{len(spec)}"
    (here / f"{name}_parts").mkdir(parents=True)
    there.mkdir()
    (here / f"{name}_parts" / "numbers.py").write_text("SIX = 6")
    (here / f"{name}.py").write_text(f"from {name}_parts.numbers import SIX\nanswer = 7 * SIX")
    (here / "unrelated.py").write_text("")
    monkeypatch.chdir(here)
    monkeypatch.syspath_prepend(here)
    parcel = pack_code(spec.format(name=name))
    assert set(parcel.files) == {f"{name}.py", f"{name}_parts/numbers.py"}
    monkeypatch.chdir(there)
    shutil.rmtree(here)
    script = """
import pickle, sys
from simgym.runtime.specs import import_object
print(import_object(pickle.load(sys.stdin.buffer).unpack()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(parcel)).strip() == b"42"


def test_a_file_is_used_in_place_only_while_it_is_unchanged(tmp_path):
    (tmp_path / "weights").write_text("1")
    parcel = pack_file(tmp_path / "weights")
    assert parcel.unpack() == str(tmp_path / "weights")
    (tmp_path / "weights").write_text("2")
    assert Path(parcel.unpack()).read_text() == "1"


@pytest.mark.parametrize("spec", ["wait-k:k=3", "google-t5/t5-small", "numpy:zeros", "simgym.core.actions:Move"])
def test_what_is_installed_does_not_travel(spec):
    assert not pack_code(spec).files and pack_code(spec).unpack() == spec
