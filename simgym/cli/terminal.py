"""What the commands share of the terminal: the command line, and where and how they print."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def command_line() -> list[str]:
    """As a run records it."""
    return ["simgym", *sys.argv[1:]]


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Keep what a user's policy, a library or Ray prints away from the results."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def plain_console(*, wide: bool = False) -> "Console":
    """Specs and paths hold brackets and colons, which are neither markup nor emoji. `wide` cuts no number short."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=1000 if wide else None)
