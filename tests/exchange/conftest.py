import csv
import os
import shlex
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def simuleval():
    """Run the real `simuleval` command, in its own venv."""
    if not os.environ.get("SIMGYM_SIMULEVAL_VENV"):
        pytest.skip("SIMGYM_SIMULEVAL_VENV is not set")
    program = Path(os.environ["SIMGYM_SIMULEVAL_VENV"]).absolute() / "bin" / "simuleval"

    def run(*arguments):
        done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def omnisteval(monkeypatch, tmp_path):
    """The scores that an `omnisteval` command gives."""
    from omnisteval.cli import main

    def run(command):
        monkeypatch.setattr("sys.argv", [*shlex.split(command), "--output_folder", str(tmp_path / "omnisteval")])
        main()
        with (tmp_path / "omnisteval" / "scores.tsv").open() as file:
            return {row["metric"]: row["value"] for row in csv.DictReader(file, delimiter="\t")}

    return run


@pytest.fixture(scope="session")
def shouting():
    """The spec of a translator that needs no model."""
    return f"{Path(__file__).with_name('shouting.py')}:Shouting"
