"""A finished leaderboard, as values. The site, its tables and its figures are drawn from these alone.

Every string may come from a stranger's run folder, so escape it. Only the `id`s are safe as they are: they hold
lower-case ASCII letters, digits and hyphens, and are unique on a board. Every number is finite.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Literal

from simgym.core.trace import Trace
from simgym.evaluation.comparison import Estimate

__all__ = [
    "Badge",
    "Board",
    "Curve",
    "Entry",
    "Estimate",
    "Group",
    "Metric",
    "PairedTest",
    "Published",
    "PublishedRow",
    "Ranking",
    "Refusal",
    "Spread",
    "Standing",
    "System",
    "Track",
]


class Track(Enum):
    """Entries of different tracks are never ranked together."""

    FIXED = "fixed"
    OPEN = "open"
    NON_CAUSAL = "non-causal"

    @property
    def label(self) -> str:
        return {"fixed": "Fixed translator", "open": "Open", "non-causal": "Not causal"}[self.value]

    @property
    def description(self) -> str:
        return {
            "fixed": "Policies choose actions, and one translator writes the text. "
            "A random sample of each entry's moves was generated again.",
            "open": "Any system. Its moves, times and scores were checked, but not where its text came from.",
            "non-causal": "The policy, the translator or the clock uses words before they have been heard. "
            "No live system can be compared with these.",
        }[self.value]


@dataclass(frozen=True)
class Metric:
    """A column: one key of `Entry.scores`."""

    key: str
    label: str
    kind: Literal["quality", "error", "latency", "loss"]
    """An `error` is a quality that is better when lower, as TER is.

    A `loss` is the percentage of the source's numbers, names or negations that the translation lacks.
    """
    decimals: int
    description: str = ""
    signature: str = ""
    held_out: bool = False
    """A quality metric that no entry of the group is known to have been rewarded with."""

    @property
    def higher_is_better(self) -> bool:
        return self.kind == "quality"


@dataclass(frozen=True)
class Badge:
    """The outcome of one check of an entry."""

    key: str
    """`replayed`, `regenerated`, `unread-words` or `held-out`."""
    label: str
    """A few words that stand on their own, outcome included."""
    state: Literal["passed", "failed", "claimed", "not-run"]
    """`passed` means that the board's builder ran the check; `claimed`, that the entry's author says so."""
    detail: str = ""


@dataclass(frozen=True)
class Entry:
    """One verified run folder."""

    id: str
    name: str
    """Unique in its group: the system, the setting and the seed."""
    system: str
    setting: str
    """Its place on the system's curve, such as `k=3`. May be empty."""
    seed: str | None
    """The training seed, where there is one."""
    scores: Mapping[str, float | None]
    """Recomputed. It has the key of each of the group's metrics."""
    intervals: Mapping[str, Estimate]
    """95% bootstrap intervals over sentences, for `lag_s` and most quality and loss metrics."""
    actions: Mapping[str, int]
    """A count for each of the six action names."""
    badges: tuple[Badge, ...]
    signature: Mapping[str, str]
    """env, actions, policy, translator, languages, data, clock and version."""
    traces: Callable[[], Sequence[Trace]] = field(repr=False, compare=False)
    """Reads and replays the traces on each call, which is slow. All entries of a group have the same sentences in the
    same order."""
    trace_lines: Callable[[], Sequence[str]] | None = field(default=None, repr=False, compare=False)
    """The same traces as their verified lines of JSON (see `core.trace_file.dumps`), with no replay: far quicker."""
    sentence_scores: Mapping[str, Sequence[float]] = field(default_factory=dict, repr=False)
    """Of each sentence, in that order: `lag_s`, `chrf`, and each scorer by its key."""
    on_front: bool = False
    """No entry of the group is at least as good in both `lag_s` and the ranking metric, and better in one."""
    notes: tuple[str, ...] = ()
    folder: Path | None = field(default=None, compare=False)
    """Private: it is never written to the board's files."""

    @property
    def lag_s(self) -> float:
        return self.scores["lag_s"] or 0.0


@dataclass(frozen=True)
class Curve:
    """One seed of a system at each of its settings, by rising lag. It may be a single point."""

    seed: str | None
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class System:
    id: str
    name: str
    curves: tuple[Curve, ...]
    """One for each training seed."""


@dataclass(frozen=True)
class Spread:
    """A figure over two or more training seeds."""

    seeds: int
    deviation: float
    """The sample standard deviation."""
    low: float
    high: float


@dataclass(frozen=True)
class PairedTest:
    """This system minus another, on the same resamples of the sentences."""

    other: str
    """The other system's name."""
    difference: Estimate
    p_value: float
    """Two-sided, and not corrected for the number of comparisons."""

    @property
    def significant(self) -> bool:
        return self.p_value < 0.05


@dataclass(frozen=True)
class Standing:
    """A system's row in a ranking."""

    rank: int
    """From 1. Equal figures share a rank."""
    system: str
    entries: tuple[Entry, ...]
    """In a regime, the best entry of each seed. In the ranking of whole curves, all the system's entries."""
    quality: Estimate
    """The figure that is ranked: the mean over seeds."""
    scores: Mapping[str, float | None]
    """In a regime, each of the group's metrics as a mean over `entries`. Empty in the ranking of whole curves."""
    spread: Spread | None = None
    against_best: PairedTest | None = None
    """None in the first row."""
    against_next: PairedTest | None = None
    """None in the last row."""


@dataclass(frozen=True)
class Ranking:
    """Systems by the group's ranking metric, best first. `standings` may be empty."""

    id: str
    label: str
    description: str
    low_s: float | None
    high_s: float | None
    """The bounds of `lag_s`. None is open."""
    standings: tuple[Standing, ...]


@dataclass(frozen=True)
class Group:
    """Comparable entries: one track, corpus, clock and unit of play, and in the fixed track one translator."""

    id: str
    title: str
    """Unique on the board."""
    track: Track
    data: str
    """The corpus's name."""
    source_lang: str
    lang: str
    sentences: int
    talks: bool
    """Whether whole talks were played, so that the backlog carried over."""
    signature: Mapping[str, str]
    """What all its entries share."""
    metrics: tuple[Metric, ...]
    """In the order of a table's columns."""
    ranked_by: Metric
    entries: tuple[Entry, ...]
    """By rising lag."""
    systems: tuple[System, ...]
    regimes: tuple[Ranking, ...]
    whole_curves: Ranking
    """By one figure for each system: its mean quality over a range of lags."""
    notes: tuple[str, ...] = ()

    @property
    def front(self) -> tuple[Entry, ...]:
        """The Pareto front, by rising lag."""
        return tuple(entry for entry in self.entries if entry.on_front)


@dataclass(frozen=True)
class Refusal:
    name: str
    """The folder, without the path above what the builder named."""
    kind: str
    """`unreadable`, `scores`, `sentences`, `clock`, `moves`, `corpus`, `text` or `signature`."""
    reason: str
    """It quotes no corpus text."""


@dataclass(frozen=True)
class PublishedRow:
    system: str
    scores: Mapping[str, float]
    """By column. A column may be missing."""


@dataclass(frozen=True)
class Published:
    """A table copied from a paper. Nothing in it was verified, and it is never ranked or drawn with entries."""

    id: str
    title: str
    source: str
    """The citation, as text."""
    columns: tuple[str, ...]
    rows: tuple[PublishedRow, ...]
    note: str = ""


@dataclass(frozen=True)
class Board:
    title: str
    groups: tuple[Group, ...]
    """The fixed track first, then the open one, then what is not causal."""
    refused: tuple[Refusal, ...]
    published: tuple[Published, ...]
    version: str
    """Of the simgym that built it."""
    resamples: int
