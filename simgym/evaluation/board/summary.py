"""A board as one JSON object: every score, interval, test and refusal, and no corpus text."""

import json
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from simgym.evaluation.board.model import Board, Curve, Entry, Estimate, Group, Standing

KIND, BOARD_FORMAT = "leaderboard", 1
_LEFT_OUT: dict[type, tuple[str, ...]] = {Entry: ("traces", "trace_lines", "sentence_scores", "folder")}


def summary(board: Board) -> str:
    """The keys are the fields of `Board`'s classes. A curve or a standing lists its entries by id."""
    return json.dumps({"kind": KIND, "format": BOARD_FORMAT, **_plain(board)}, indent=1, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.name not in _LEFT_OUT.get(type(value), ())]
        record = {name: getattr(value, name) for name in names}
        if isinstance(value, Curve | Standing):
            record["entries"] = [entry.id for entry in value.entries]
        if isinstance(value, Group):
            record["ranked_by"] = value.ranked_by.key
        return _plain(record)
    if isinstance(value, Estimate):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, Enum) else value
