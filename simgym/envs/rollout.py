"""Run a policy over sentences, many at a time."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise

from simgym.core.actions import Action, Move
from simgym.core.clock import Clock
from simgym.core.episode import Episode
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.talk import episode_after, talk_places
from simgym.core.trace import Trace
from simgym.envs.agents import NoTranslator, writes_text
from simgym.envs.turns import ALL_ACTIONS, Turns
from simgym.translators.base import State, Translator, is_causal

Policy = Callable[[Turns], Iterable[int] | Iterable[Move]]
"""Gives an action for each view, or a move if it writes its own text. Rows change episodes between calls, so a policy
decides from each row's view and memory alone."""


def rollout(
    policy: Policy,
    sentences: Iterable[Sentence],
    translator: Translator | None = None,
    *,
    clock: Clock | None = None,
    batch_size: int = 64,
    actions: frozenset[Action] = ALL_ACTIONS,
    talks: bool = False,
    after: Iterable[Trace] = (),
) -> Iterator[Trace]:
    """Traces in the order in which they finish.

    Under a computation-aware clock, episodes run one at a time and each move is timed. With `talks`, each sentence
    inherits the queue of the one before, so a batch holds one sentence of each talk. `after` holds the latest trace of
    each talk that has already begun.
    """
    return (trace for _, trace in _numbered(policy, sentences, translator, clock, batch_size, actions, talks, after))


def run_policy(
    policy: Policy,
    sentences: Sequence[Sentence],
    translator: Translator | None = None,
    *,
    clock: Clock | None = None,
    batch_size: int = 64,
    actions: frozenset[Action] = ALL_ACTIONS,
    talks: bool = False,
) -> list[Trace]:
    """Traces in the order of the sentences."""
    traces = dict(_numbered(policy, sentences, translator, clock, batch_size, actions, talks, ()))
    return [traces[number] for number in range(len(traces))]


def _numbered(
    policy: Policy,
    sentences: Iterable[Sentence],
    translator: Translator | None,
    clock: Clock | None,
    batch_size: int,
    actions: frozenset[Action],
    talks: bool,
    after: Iterable[Trace],
) -> Iterator[tuple[int, Trace]]:
    if batch_size < 1:
        raise SimgymError(f"The batch size must be at least 1, not {batch_size}.")
    timed = clock is not None and clock.computation_aware
    if writes_text(policy):
        translator = NoTranslator()
        if timed and getattr(policy, "warms_up", False) and (sentences := list(sentences)):
            # Its first episode loads examples and reads the prompt that all share, which is no part of any move.
            first = Sentence.from_text("? ?", lang=sentences[0].lang, source_lang=sentences[0].source_lang)
            run_policy(policy, [first], actions=actions)
    elif translator is None:
        raise SimgymError("This policy gives bare actions, so it needs a translator.")
    elif timed and is_causal(translator):
        # The first call loads or compiles kernels, which is no part of any move.
        translator.next_words([State(("?",), "")])
    openers: Iterable[tuple[int, Sentence]] = enumerate(sentences)
    following: dict[int, tuple[int, Sentence]] = {}
    if talks:
        listed = list(sentences)
        places = talk_places(listed)
        openers = [(talk[0], listed[talk[0]]) for talk in places]
        following = {one: (other, listed[other]) for talk in places for one, other in pairwise(talk)}
    begun = {trace.sentence.talk: trace for trace in after if talks}
    waiting = ((number, episode_after(begun.get(sentence.talk), sentence, clock)) for number, sentence in openers)
    playing: dict[int, Episode] = {}
    while True:
        playing.update(islice(waiting, (1 if timed else batch_size) - len(playing)))
        if not playing:
            return
        started = time.perf_counter()
        turns = Turns.of(playing.values(), translator, actions, policy)
        made = turns.moves(policy(turns))
        compute_s = time.perf_counter() - started if timed else 0.0
        for (number, episode), (move, asked) in zip(list(playing.items()), made, strict=True):
            episode.apply(move, asked=asked, compute_s=compute_s)
            if episode.done:
                trace = playing.pop(number).trace
                yield number, trace
                if number in following:
                    place, sentence = following[number]
                    playing[place] = episode_after(trace, sentence, clock)
