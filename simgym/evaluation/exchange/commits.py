"""From one entry of a log to a trace with the same text. No unit is committed earlier than the log says."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, groupby

from simgym.core.actions import Action, Move
from simgym.core.episode import READ, Episode, fallback, output_cap
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.text import CHARACTER_LANGUAGES, append
from simgym.core.trace import Trace
from simgym.evaluation.exchange.matching import letters
from simgym.metrics import Delays

_ROUNDING_S = 1e-3  # A corpus keeps its times to the millisecond.
_NOISE_S = 1e-8
_LEAST_COMPUTE_S = 1e-9  # A trace with none at all counts as not timed.


def play_entry(
    episode: Episode, source: str, prediction: str, delays: Delays, target_unit: str, changes: Counter[str]
) -> Trace:
    """`changes` counts the units that could not be placed exactly, by cause.

    A computation-aware clock goes by the elapsed times, and each move is given the computation time that makes it so.
    """
    sentence, timed = episode.sentence, episode.clock.computation_aware
    pieces = re.findall(r"\s*\S" if sentence.lang in CHARACTER_LANGUAGES else r"\s*\S+", prediction)
    logged = _for_pieces(pieces, prediction, delays.values, target_unit)
    if delays.unit == "words":
        heard = _heard_after_tokens(sentence, source, logged, changes)
    else:
        heard = _heard_after_ms(sentence, delays.source_length, logged, changes)
    if changes["after the end"] and not timed:
        raise SimgymError(
            f"it commits text at {logged[-1] / 1000:g} s, after the last word has ended at {sentence.word_ends[-1]:g} "
            "s. The plain clock cannot wait, and an earlier commit would flatter the system. Pass --clock "
            "causal:computation_aware=true, which goes by the log's elapsed times."
        )
    ready_s = [0.0] * len(pieces)
    if timed:
        elapsed = _for_pieces(pieces, prediction, delays.with_compute or (), target_unit)
        ready_s = [max(pair) / 1000 for pair in zip(logged, elapsed, strict=True)]
    commits = list(zip(_within_cap(sentence, heard, changes), ready_s, strict=True))
    _keep_marks_apart(pieces, commits, sentence.lang, changes)
    said, least_s = 0, _LEAST_COMPUTE_S if timed else 0.0
    for (words, at_s), group in groupby(commits):
        start, said = said, said + len(list(group))
        while len(episode.view.words) < words:
            episode.apply(READ)
        move = Move(Action.WRITE, "".join(pieces[start:said]), final=said == len(pieces) and episode.view.source_ended)
        episode.apply(move, compute_s=max(least_s, at_s - episode.copy().apply(move).time_s))
    while not episode.done:
        episode.apply(fallback(episode.view), compute_s=least_s)
    return episode.trace


def _for_pieces(pieces: Sequence[str], prediction: str, values: Sequence[float], target_unit: str) -> list[float]:
    """The log's value for each of our units: that of its last character. Output is append-only, so they never fall."""
    if not pieces:
        return []
    if target_unit == "word":
        by_character = [value for word, value in zip(prediction.split(), values, strict=True) for _ in word]
    else:
        # Tools differ in the white space that they count.
        spellings = "".join(prediction.split()), prediction.replace(" ", ""), prediction
        counted = next(text for text in spellings if len(text) == len(values))
        by_character = [value for mark, value in zip(counted, values, strict=True) if not mark.isspace()]
    rising = list(accumulate(by_character, max))
    return [rising[end - 1] for end in accumulate(len(piece.strip()) for piece in pieces)]


def _heard_after_tokens(sentence: Sentence, source: str, delays: Sequence[float], changes: Counter[str]) -> list[int]:
    """The system may have split the source differently. A word is heard once any of it has been read."""
    tokens = source.split() if letters(source) else sentence.words
    if tuple(tokens) == sentence.words:
        return [min(max(1, math.ceil(delay)), len(tokens)) for delay in delays]
    ours, theirs = (list(accumulate(len(letters(word)) for word in words)) for words in (sentence.words, tokens))
    changes["retokenised"] += len(delays) * (ours != theirs)
    read = [max(1, math.ceil(delay)) for delay in delays]
    return [
        len(ours) if count >= len(theirs) else min(bisect_left(ours, theirs[count - 1]) + 1, len(ours))
        for count in read
    ]


def _heard_after_ms(sentence: Sentence, length_ms: float, delays: Sequence[float], changes: Counter[str]) -> list[int]:
    ends, heard = sentence.word_ends, []
    for delay in delays:
        at_s = delay / 1000
        spoken = len(ends) if delay >= length_ms else bisect_left(ends, at_s - _NOISE_S)
        end_s = ends[min(spoken, len(ends) - 1)]
        heard.append(bisect_right(ends, end_s))
        changes["rounded"] += end_s > at_s + _NOISE_S
        changes["after the end"] += at_s > end_s + _ROUNDING_S
    return heard


def _within_cap(sentence: Sentence, heard: Sequence[int], changes: Counter[str]) -> list[int]:
    caps = [output_cap(words, sentence.lang) for words in range(1, len(sentence.words) + 1)]
    if len(heard) > caps[-1]:
        raise SimgymError(
            f"it has {len(heard)} target units, and the rulebook allows {caps[-1]} for {len(caps)} source words. "
            "Cutting the rest off would change its scores. `simgym score` scores the log as it is."
        )
    allowed = [max(words, bisect_left(caps, count) + 1) for count, words in enumerate(heard, start=1)]
    changes["capped"] += sum(new != old for new, old in zip(allowed, heard, strict=True))
    return allowed


def _keep_marks_apart(
    pieces: Sequence[str], commits: list[tuple[int, float]], lang: str, changes: Counter[str]
) -> None:
    """The rulebook joins a mark that opens a commit to the word before, where it would lose its own, later, delay."""
    for at in range(1, len(pieces)):
        if commits[at] != commits[at - 1] and not append(pieces[at - 1].strip(), pieces[at], lang, 1)[1]:
            commits[at - 1] = commits[at]
            changes["held for a mark"] += 1
