"""Libraries that come with an extra."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from simgym.core.errors import SimgymError


def library(name: str, purpose: str, extra: str) -> Any:
    """The module `name`, or an error that says how to install `extra`."""
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        raise _missing(purpose, extra, str(error)) from error


def require(name: str, purpose: str, extra: str) -> None:
    """The error of `library` for a top-level module that is absent, without importing one that is there."""
    if find_spec(name) is None:
        raise _missing(purpose, extra, f"No module named '{name}'")


def _missing(purpose: str, extra: str, cause: str) -> SimgymError:
    advice = f'In the simgym folder, run: pip install ".[{extra}]"'
    return SimgymError(f"{purpose} needs a library that does not load ({cause}). {advice}")
