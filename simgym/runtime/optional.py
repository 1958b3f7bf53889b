"""Libraries that come with an extra."""

from importlib import import_module
from typing import Any

from simgym.core.errors import SimgymError


def library(name: str, purpose: str, extra: str = "speech") -> Any:
    """The module `name`, or an error that says how to install it."""
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        advice = f'In the simgym folder, run: pip install ".[{extra}]"'
        raise SimgymError(f"{purpose} needs a library that does not load ({error}). {advice}") from error
