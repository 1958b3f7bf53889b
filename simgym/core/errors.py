"""Errors that a user can mend. The command line prints them as one message and exits with 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class SimgymError(ValueError):
    """Bad input. The message names the cause, and the file and line where there is one."""


def unknown(kind: str, name: str, known: Iterable[str]) -> SimgymError:
    """The error for a name that is not among `known`, with the closest one as a hint."""
    names = sorted(known)
    close = get_close_matches(name, names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return SimgymError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(names) or '(there is none)'}.")


def cause_of(error: Exception) -> str:
    """The first line of a library's error, to be quoted in a sentence."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
