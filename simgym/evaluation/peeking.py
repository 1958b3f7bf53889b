"""The unread-words test: what a policy does must not depend on words that it has not heard, nor on the reference."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from simgym.core.actions import Action
from simgym.core.clock import Clock
from simgym.core.episode import Episode
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.trace import Step, Trace
from simgym.envs.agents import NoTranslator, Stage, prepare, writes_text
from simgym.envs.turns import ALL_ACTIONS, Turns
from simgym.policies import Policy, load_policy
from simgym.translators import load_translator
from simgym.translators.base import Translator

_BATCH = 64
_ADDED_WORD_S = 0.4


class Unrepeatable(SimgymError):
    """The policy does not make the same moves twice, so the test cannot judge it."""


class Peek(NamedTuple):
    """A policy acted differently on two sentences that were the same as far as it had heard."""

    sentence: Sentence
    changed: Sentence
    heard: int
    """How many words they share. The actions differ by then."""
    step: int
    """The first step that differs, from 0."""


def unread_words_test(
    policy: str | Policy,
    sentences: Iterable[Sentence],
    translator: Translator | None = None,
    *,
    clock: Clock | None = None,
    actions: frozenset[Action] = ALL_ACTIONS,
    stage: Stage | None = None,
    seed: int = 0,
) -> list[Peek]:
    """Every case in which `policy`, a spec or an object, reacted to the future. An empty list is a pass.

    After each word but the last, a sentence is changed in two ways: other unread words at the same times, and another
    number of them. Each gets another reference. No move up to that point may change, in its action, text or span.
    A policy or translator with `causal = False` gets its whole sentences as usual, so it fails if it uses them.

    Without `translator`, `stage` says which to load: by default the `lite` preset's. An agent needs none. It is
    prepared on `stage`, unless `translator` is what `simgym.envs.agents.prepare` has already returned for it.
    """
    player, originals = load_policy(policy), [sentence for sentence in sentences if len(sentence.words) > 1]
    if not originals:
        raise SimgymError("The unread-words test needs a sentence of two words or more.")
    if clock is not None and clock.computation_aware:
        raise SimgymError("The unread-words test needs a clock that repeats, not a computation-aware one.")
    writer = _writer(player, translator, originals[0], stage or Stage())

    def play(cases: Sequence[tuple[Sentence, int]]) -> list[list[Step]]:
        return _steps_until(player, [(Episode(sentence, clock), heard) for sentence, heard in cases], writer, actions)

    whole = [(sentence, len(sentence.words) - 1) for sentence in originals]
    if (played := play(whole)) != play(whole[::-1])[::-1]:
        raise Unrepeatable(
            "The policy acts differently on the same sentence, so the unread-words test cannot judge it. "
            "Decide each row from its own view, and seed any chance from that view."
        )
    draw, pool = random.Random(seed), sorted({word for sentence in originals for word in sentence.words})
    cases = [
        (sentence, steps, changed, heard)
        for sentence, steps in zip(originals, played, strict=True)
        for heard in range(1, len(sentence.words))
        for changed in _other_futures(sentence, heard, pool, draw)
    ]
    peeks = []
    for (sentence, steps, changed, heard), others in zip(cases, play([case[2:] for case in cases]), strict=True):
        if (expected := [step for step in steps if step.heard <= heard]) != others:
            same = [one == other for one, other in zip(expected, others, strict=False)]
            peeks.append(Peek(sentence, changed, heard, [*same, False].index(False)))
    return peeks


def played_otherwise(
    policy: Policy, traces: Sequence[Trace], translator: Translator, actions: frozenset[Action] = ALL_ACTIONS
) -> list[Trace]:
    """The traces whose moves `policy` does not make again. A test of a policy says nothing of those."""
    episodes = [(Episode(one.sentence, one.clock, one.busy_at_start_s), len(one.sentence.words)) for one in traces]
    return [
        trace
        for trace, steps in zip(traces, _steps_until(policy, episodes, translator, actions), strict=True)
        if [step.move for step in steps] != [step.move for step in trace.steps]
    ]


def _writer(policy: Policy, translator: Translator | None, sentence: Sentence, stage: Stage) -> Translator:
    if writes_text(policy):
        return translator if isinstance(translator, NoTranslator) else prepare(policy, stage)
    if translator is not None:
        return translator
    return load_translator(
        stage.model,
        lang=sentence.lang,
        source_lang=sentence.source_lang,
        preset=stage.preset,
        device=stage.device,
        cache=stage.cache,
    )


def _steps_until(
    policy: Policy, cases: Sequence[tuple[Episode, int]], translator: Translator, actions: frozenset[Action]
) -> list[list[Step]]:
    """The steps of each episode, up to its end or to the READ that would go past the given number of words."""
    waiting = enumerate(episode for episode, _ in cases)
    playing: dict[int, Episode] = {}
    steps: list[list[Step]] = [[] for _ in cases]
    while playing := playing or dict(islice(waiting, _BATCH)):
        turns = Turns.of(playing.values(), translator, actions, policy)
        for (at, episode), (move, asked) in zip(list(playing.items()), turns.moves(policy(turns)), strict=True):
            step = episode.apply(move, asked=asked)
            if step.heard <= cases[at][1]:
                steps[at].append(step)
            if step.heard > cases[at][1] or episode.done:
                del playing[at]
    return steps


def _other_futures(sentence: Sentence, heard: int, pool: Sequence[str], draw: random.Random) -> list[Sentence]:
    def other_than(word: str) -> str:
        drawn = draw.choice(pool)
        return drawn if drawn != word else drawn * 2

    start, unread = sentence.words[:heard], sentence.words[heard:]
    reference = " ".join(map(other_than, sentence.reference.split() or [""]))
    same_times = replace(sentence, words=(*start, *map(other_than, unread)), reference=reference)
    count = 1 if len(unread) > 1 else 3
    times = [sentence.word_ends[heard - 1] + _ADDED_WORD_S * at for at in range(count + 1)]
    other_length = replace(
        same_times,
        words=(*start, *(other_than(unread[0]) for _ in range(count))),
        word_ends=(*sentence.word_ends[:heard], *times[1:]),
        word_starts=sentence.word_starts and (*sentence.word_starts[:heard], *times[:-1]),
    )
    return [same_times, other_length]
