"""A board's folder: the site, and `board.json` beside it."""

import json
import os
import tempfile
from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.core.limits import read_bounded
from simgym.evaluation.board.model import Board
from simgym.evaluation.board.summary import KIND, summary
from simgym.evaluation.site import check_folder, write_site

SUMMARY = "board.json"


def check_output(out: Path) -> None:
    """Refuse, before any work, a folder that cannot be written or in which another's file would be replaced."""
    check_folder(out)
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise SimgymError(f"Cannot write the board to {out}: {error.strerror}.") from None
    if os.path.lexists(file := out / SUMMARY) and not _is_summary(file):
        raise SimgymError(f"{file} is not that of a simgym leaderboard. Move it, or choose another --out.")


def write_board(board: Board, out: str | Path, *, episodes: bool = True) -> None:
    """Write `board` in place of the one in `out`. With `episodes=False`, no file holds corpus text."""
    check_output(out := Path(out))
    write_site(board, out, episodes=episodes)
    write_atomically(out / SUMMARY, summary(board))


def _is_summary(file: Path) -> bool:
    try:
        return json.loads(read_bounded(file))["kind"] == KIND
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
