"""The settings of a leaderboard. They are the builder's own, and the only source of anything that is loaded or run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError

_FEWEST_RESAMPLES = 100


@dataclass(frozen=True, kw_only=True)
class BoardOptions:
    """Each field means what the option of `simgym leaderboard` with that name means.

    One that is repeatable there takes one value or a list. A translator or a scorer may be an object.
    """

    title: str = "simgym leaderboard"
    notes: Any = ()
    """The builder's own words, shown with every group."""
    data: Any = ()
    limit: int | None = None
    preset: str | Path = "lite"
    translator: Any = ()
    quality: Any = ()
    rank_by: str | None = None
    regimes: Sequence[float] = (2.0, 4.0)
    curve_range: Sequence[float] | None = None
    resamples: int = 1000
    sample: int = 200
    tolerance: float = 0.0
    unread_words: Any = ()
    unread_sentences: int = 8
    agent_model: str | None = None
    published: Any = ()
    device: str = "auto"
    cache: bool = True
    progress: bool = False
    """Draw a bar on standard error."""

    def __post_init__(self) -> None:
        for name in ("notes", "data", "translator", "quality", "unread_words", "published"):
            value = getattr(self, name)
            listed = value if isinstance(value, list | tuple) else () if value is None else (value,)
            object.__setattr__(self, name, tuple(listed))
        if not _rising(self.regimes):
            raise SimgymError("--regimes needs rising bounds in seconds, such as 2,4.")
        if self.curve_range is not None and not (len(self.curve_range) == 2 and _rising(self.curve_range)):
            raise SimgymError("--curve-range needs two rising lags in seconds, such as 1.5,3.5.")
        if self.resamples < _FEWEST_RESAMPLES:
            raise SimgymError(f"A 95% interval needs --resamples of {_FEWEST_RESAMPLES} or more.")
        if self.sample < 1 or self.unread_sentences < 1:
            raise SimgymError("--sample and --unread-sentences must be 1 or more.")
        if not 0 <= self.tolerance < 1:
            raise SimgymError(f"--tolerance is a share from 0 up to 1, such as 0.05, not {self.tolerance}.")
        if self.limit is not None and not self.data:
            raise SimgymError("--limit shortens the corpora that --data names. Give --data too.")


def _rising(bounds: Sequence[float]) -> bool:
    return all(map(math.isfinite, bounds)) and all(low < high for low, high in pairwise(bounds))
