"""Building a leaderboard from run folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from simgym.core.version import VERSION
from simgym.evaluation.board.groups import make_groups
from simgym.evaluation.board.model import Board, Refusal
from simgym.evaluation.board.naming import Ids
from simgym.evaluation.board.options import BoardOptions
from simgym.evaluation.board.published import read_published
from simgym.evaluation.board.submission import Refused, find_runs, read_submission
from simgym.evaluation.board.verification import Verifier


def build_board(runs: str | Path | Sequence[str | Path], **settings: Any) -> Board:
    """Verify and rank the run folders at or under `runs`. `settings` are the fields of `BoardOptions`.

    A fault of an entry puts it in `Board.refused`. A fault of the settings raises a `SimgymError`.
    """
    options, ids = BoardOptions(**settings), Ids()
    published = [table for path in options.published for table in read_published(path, ids)]
    submissions, verified, refused = [], [], []
    for found in find_runs([runs] if isinstance(runs, str | Path) else runs):
        try:
            submissions.append(read_submission(found))
        except Refused as refusal:
            refused.append(Refusal(found.name, refusal.kind, refusal.reason))
    verifier = Verifier(options, submissions)
    for submission in track(submissions, "Verifying", console=Console(stderr=True), disable=not options.progress):
        try:
            verified.append(verifier.verify(submission))
        except Refused as refusal:
            refused.append(Refusal(submission.found.name, refusal.kind, refusal.reason))
    refused.sort(key=lambda refusal: refusal.name)
    groups = make_groups(verified, options, ids)
    return Board(options.title, groups, tuple(refused), tuple(published), VERSION, options.resamples)
