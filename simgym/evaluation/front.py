"""The exact quality–lag front of a short sentence: the best that any policy can do with a given translator."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from simgym.core.actions import Action
from simgym.core.clock import Clock
from simgym.core.episode import Episode
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.trace import Trace
from simgym.envs.turns import Turns
from simgym.metrics import Scorer, lag_s, score_traces
from simgym.translators import Translator

READ_WRITE = frozenset({Action.READ, Action.WRITE})
MAX_STATES = 20_000
_USE_COVERED = frozenset({Action.DROP, Action.PARTIAL_SUMMARIZATION, Action.PRONOMINALIZATION})
_SAME_LAG_DIGITS = 9


@dataclass(frozen=True)
class Point:
    lag_s: float
    quality: float
    trace: Trace


@dataclass(frozen=True)
class Front:
    points: list[Point]
    """The episodes that no other beats in both quality and lag, fastest first."""
    states: int
    """How many states were expanded."""


def exact_front(
    sentence: Sentence,
    translator: Translator,
    scorer: Scorer,
    *,
    actions: frozenset[Action] = READ_WRITE,
    clock: Clock | None = None,
    max_states: int = MAX_STATES,
) -> Front:
    """Try every sequence of `actions`. Their number grows exponentially, so past `max_states` it refuses."""
    if clock and clock.computation_aware:
        raise SimgymError("An exact front needs a clock without computation time, which depends on the policy.")
    actions |= READ_WRITE
    level, finished, states = [Episode(sentence, clock)], [], 0
    best_times: dict[Hashable, list[tuple[float, float]]] = {}
    while level:
        states += len(level)
        if states > max_states:
            raise SimgymError(
                f"The exact front of '{sentence.source[:60]}' ({len(sentence.words)} words) needs more than "
                f"{max_states} states. Choose shorter sentences or fewer actions, or raise --max-states."
            )
        children = _children(level, translator, actions)
        finished += [child.trace for child in children if child.done]
        # Earliest first, so that an episode is seen before those that it dominates.
        playing = sorted((child for child in children if not child.done), key=_times)
        level = [child for child in playing if _may_be_best(child, best_times.setdefault(_key(child, actions), []))]
    return Front(pareto(points_of(finished, scorer)), states)


def points_of(traces: Sequence[Trace], scorer: Scorer) -> list[Point]:
    return [
        Point(lag_s(trace.sentence.word_ends, trace.onsets), quality, trace)
        for trace, quality in zip(traces, score_traces(scorer, traces), strict=True)
    ]


def pareto(points: Iterable[Point]) -> list[Point]:
    front: list[Point] = []
    for point in sorted(points, key=lambda point: (round(point.lag_s, _SAME_LAG_DIGITS), -point.quality)):
        if not front or point.quality > front[-1].quality:
            front.append(point)
    return front


def mean_front(fronts: Sequence[Front]) -> list[tuple[float, float]]:
    """The corners (mean lag, mean quality) of the concave curve that no policy's means can lie above.

    From every sentence's fastest episode, it spends lag where a second buys the most quality.
    """
    lag = sum(front.points[0].lag_s for front in fronts) / len(fronts)
    quality = sum(front.points[0].quality for front in fronts) / len(fronts)
    corners = [(lag, quality)]
    edges = [edge for front in fronts for edge in pairwise(_concave(front.points))]
    for left, right in sorted(edges, key=lambda edge: -_slope(*edge)):
        lag += (right.lag_s - left.lag_s) / len(fronts)
        quality += (right.quality - left.quality) / len(fronts)
        corners.append((lag, quality))
    return corners


def _children(level: Sequence[Episode], translator: Translator, actions: frozenset[Action]) -> list[Episode]:
    # A masked action acts as one that is allowed, so it leads nowhere new.
    masks = Turns([episode.view for episode in level], translator, actions).masks()
    rows, allowed = (places.tolist() for places in masks.nonzero())
    moves = Turns([level[row].view for row in rows], translator, actions).moves(allowed)
    children = [level[row].copy() for row in rows]
    for child, (move, asked) in zip(children, moves, strict=True):
        child.apply(move, asked=asked)
    return children


def _key(episode: Episode, actions: frozenset[Action]) -> Hashable:
    """All that later moves and the final text depend on. The translator and the proposals never look at the clock."""
    view = episode.view
    covered = view.covered if actions & _USE_COVERED else 0
    return replace(view, onsets=(), backlog_s=0.0, last_action=Action.READ, reads_in_a_row=0, covered=covered)


def _times(episode: Episode) -> tuple[float, float]:
    """Among episodes with one key, the final lag depends on these two only, and grows with each."""
    return sum(episode.view.onsets), episode.view.backlog_s


def _may_be_best(episode: Episode, rivals: list[tuple[float, float]]) -> bool:
    onsets_s, backlog_s = _times(episode)
    if any(other_onsets_s <= onsets_s and other_backlog_s <= backlog_s for other_onsets_s, other_backlog_s in rivals):
        return False
    rivals.append((onsets_s, backlog_s))
    return True


def _concave(points: Sequence[Point]) -> list[Point]:
    hull: list[Point] = []
    for point in points:
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) <= _slope(hull[-1], point):
            hull.pop()
        hull.append(point)
    return hull


def _slope(left: Point, right: Point) -> float:
    return (right.quality - left.quality) / (right.lag_s - left.lag_s)
