"""The venv of unbabel-comet, whose pins clash with ours."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from simgym.core.errors import SimgymError
from simgym.runtime.children import python_of
from simgym.runtime.home import home

VARIABLE = "SIMGYM_COMET_VENV"
_REQUIREMENTS = (
    "unbabel-comet==2.2.7",
    "pytorch-lightning==2.6.6",
    "transformers==4.57.6",
    # It imports pkg_resources, which later versions lack.
    "setuptools<81",
    # Later versions need a newer protobuf than it allows.
    "sentencepiece<0.2.2",
)


def venv_folder() -> Path:
    return Path(os.environ.get(VARIABLE) or home() / "comet-venv").expanduser().absolute()


def venv_python() -> Path:
    return python_of(venv_folder())


def set_up(python: str | None = None) -> Path:
    """Create the venv with the interpreter `python`, or complete it. Its torch is the release that we run on."""
    folder = venv_folder()
    if folder.resolve() == Path(sys.prefix).resolve():
        raise SimgymError(f"{VARIABLE} names simgym's own venv, which unbabel-comet would break. Name another folder.")
    if folder.exists() and not (folder / "pyvenv.cfg").exists() and (folder.is_file() or any(folder.iterdir())):
        raise SimgymError(f"{folder} exists and is not a venv. Set {VARIABLE} to another folder.")
    if python is None and not venv_python().exists() and sys.version_info >= (3, 13):
        raise SimgymError("unbabel-comet needs NumPy 1, which ends at Python 3.12. Pass --python python3.12.")
    torch = f"torch=={version('torch').partition('+')[0]}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not (venv_python().exists() and any(venv_python().parent.glob("pip*"))):
                _run("create the venv", python or sys.executable, "-m", "venv", folder)
            _run("install unbabel-comet", venv_python(), "-I", "-m", "pip", "install", torch, *_REQUIREMENTS)
            _run("import unbabel-comet", venv_python(), "-I", "-W", "ignore", "-c", "import comet")
    except OSError as error:
        raise SimgymError(f"Cannot set up {folder}: {error.strerror}: {error.filename}.") from error
    return folder


def _run(purpose: str, *command: str | Path) -> None:
    if code := subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode:
        raise SimgymError(
            f"Could not {purpose} in {venv_folder()} (exit code {code}); the cause is printed above. "
            "Running the command again resumes."
        )
