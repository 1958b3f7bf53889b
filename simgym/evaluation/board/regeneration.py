"""The fixed track's check: the builder's translator must make the entry's moves again."""

import heapq
import random
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from simgym.core.actions import Action
from simgym.core.episode import Episode
from simgym.core.errors import SimgymError
from simgym.core.trace import Step, Trace
from simgym.envs.turns import Turns
from simgym.evaluation.board.options import BoardOptions
from simgym.metrics.overlap import sentence_chrf
from simgym.runtime.presets import load_preset
from simgym.translators import Translator, load_translator

_EDITS = (Action.DROP, Action.PRONOMINALIZATION)
_BEST_SENTENCES = 3

Place = tuple[int, int]
"""A trace and one of its steps, each from 0."""


class Regenerated(NamedTuple):
    checked: int
    moves: int
    """All but the READs, which need no translator."""
    differing: Sequence[Sequence[int]]
    """The places of the moves that came out otherwise."""


class Translators:
    """The builder's translators: those of `--translator`, and the preset's. An entry can only match one's signature."""

    def __init__(self, options: BoardOptions, pairs: Iterable[tuple[str, str]]) -> None:
        self._options, self._preset = options, load_preset(options.preset)
        self._load = cache(self._loaded)
        self._given: dict[tuple[str, str], list[Translator]] = {pair: [] for pair in sorted(set(pairs))}
        for spec in options.translator:
            faults = []
            for pair, loaded in self._given.items():
                try:
                    loaded.append(self._loaded(spec, pair))
                except SimgymError as error:
                    faults.append(error)
            # A model may well serve only some of a board's language pairs.
            if faults and len(faults) == len(self._given):
                raise faults[0]

    def find(self, signature: str, pair: tuple[str, str]) -> Translator | None:
        if given := next((one for one in self._given.get(pair, ()) if one.signature == signature), None):
            return given
        spec = self._preset.translators.get("-".join(pair))
        is_file = str(self._options.preset).lower().endswith(".toml")
        # Loading takes seconds, and the signature of a model of the hub starts with its name.
        if spec is None or (not is_file and not signature.startswith(spec + "@")):
            return None
        return own if (own := self._load(spec, pair)).signature == signature else None

    def _loaded(self, spec: Any, pair: tuple[str, str]) -> Translator:
        options = self._options
        return load_translator(spec, source_lang=pair[0], lang=pair[1], device=options.device, cache=options.cache)


def regenerate(traces: Sequence[Trace], translator: Translator, actions: frozenset[Action], size: int) -> Regenerated:
    """Make a sample of the moves again, each from the state that the entry's own earlier moves lead to."""
    moves = {
        (at, number): step
        for at, trace in enumerate(traces)
        for number, step in enumerate(trace.steps)
        if step.move.action is not Action.READ
    }
    places = sorted(_sample(traces, moves, size))
    episodes = _episodes_before(traces, places)
    wanted = [step.move.action if step.asked is None else step.asked for step in map(moves.__getitem__, places)]
    made = Turns.of(episodes, translator, actions).moves(wanted)
    differing = [
        place
        for place, episode, (move, asked) in zip(places, episodes, made, strict=True)
        if episode.apply(move, asked=asked).move != moves[place].move
    ]
    return Regenerated(len(places), len(moves), differing)


def tolerated(traces: Sequence[Trace], result: Regenerated, tolerance: float) -> bool:
    """Other hardware can change a model's text. An edit needs no model, so it may not differ, and earns no slack."""
    if any(traces[at].steps[number].move.action in _EDITS for at, number in result.differing):
        return False
    edits = sum(step.move.action in _EDITS for trace in traces for step in trace.steps)
    return len(result.differing) <= tolerance * (result.checked - edits)


def _sample(traces: Sequence[Trace], moves: dict[Place, Step], size: int) -> set[Place]:
    """Every edit, which needs no model; the best sentences whole, where a pasted reference would be; and `size` more.

    The chance of those grows with their text (Efraimidis and Spirakis 2006). The draw has no seed to foresee.
    """

    def likeness(at: int) -> tuple[float, int]:
        reference = traces[at].sentence.reference
        return sentence_chrf(traces[at].translation, reference), len(reference)

    best, draw = heapq.nlargest(_BEST_SENTENCES, range(len(traces)), key=likeness), random.SystemRandom()
    certain = {place for place, step in moves.items() if step.move.action in _EDITS or place[0] in best}
    keys = {place: draw.expovariate(len(step.move.text) or 1) for place, step in moves.items() if place not in certain}
    return certain.union(heapq.nsmallest(size, keys, key=keys.__getitem__))


def _episodes_before(traces: Sequence[Trace], places: Sequence[Place]) -> list[Episode]:
    wanted, episodes = set(places), []
    for at in dict.fromkeys(at for at, _ in places):
        trace = traces[at]
        episode = Episode(trace.sentence, trace.clock, trace.busy_at_start_s)
        for number, step in enumerate(trace.steps):
            if (at, number) in wanted:
                episodes.append(episode.copy())
            episode.apply(step.move, asked=step.asked, compute_s=step.compute_s)
    return episodes
