"""Pair the equal words of two long texts."""

from collections.abc import Collection, Iterator, Sequence

from simgym.runtime.optional import library

Block = tuple[int, int, int]
"""Where an equal stretch starts in each text, and its length."""

_MARGIN = 4
"""So many words at either end of an equal stretch could as well belong beyond the gap next to it."""
_LARGEST_TABLE = 250_000
_BREAK_COST = 0.9
_BREAK_COST_AT_SENTENCE = 0.3


def equal_stretches(written: Sequence[str], heard: Sequence[str], sentence_starts: Collection[int]) -> Iterator[Block]:
    """A longest common subsequence, in few stretches that break where a written sentence starts, if they can.

    Where a transcript lacks a sentence, any such subsequence could take its next 'And the' from the one that it lacks.
    The last stretch is empty, and at the end of both texts.
    """
    common = library("rapidfuzz.distance", "Matching a transcript", "speech").LCSseq
    numbers: dict[str, int] = {}
    left, right = ([numbers.setdefault(word, len(numbers)) for word in side] for side in (written, heard))
    blocks = [(first, other, size) for first, other, size in common.opcodes(left, right).as_matching_blocks() if size]
    sure = [(at + _MARGIN, other + _MARGIN, size - 2 * _MARGIN) for at, other, size in blocks if size > 2 * _MARGIN]
    start = heard_start = 0
    for stop, heard_stop, size in (*sure, (len(left), len(right), 0)):
        between = left[start:stop], right[heard_start:heard_stop]
        if len(between[0]) * len(between[1]) > _LARGEST_TABLE:
            found = [tuple(block) for block in common.opcodes(*between).as_matching_blocks() if block.size]
        else:
            costs = [_BREAK_COST_AT_SENTENCE if at in sentence_starts else _BREAK_COST for at in range(start, stop + 1)]
            found = [(at, other, 1) for at, other in _best_pairs(*between, costs)]
        yield from ((start + at, heard_start + other, length) for at, other, length in found)
        yield stop, heard_stop, size
        start, heard_start = stop + size, heard_stop + size


def _best_pairs(left: Sequence[int], right: Sequence[int], costs: Sequence[float]) -> list[tuple[int, int]]:
    """Each pair earns 1, less its word's cost if it does not directly follow a pair. Both ends count as pairs."""
    left, right = [*left, -1], [*right, -1]
    paired: dict[tuple[int, int], tuple[float, tuple[int, int]]] = {(-1, -1): (0.0, (-1, -1))}
    # For each count of right words: the best score with the left words so far, and its last pair.
    best = [(0.0, (-1, -1))] * (len(right) + 1)
    for at, word in enumerate(left):
        row = best[:1]
        for other, candidate in enumerate(right):
            choices = [row[other], best[other + 1]]
            if word == candidate:
                score, before = best[other][0] - costs[at], best[other][1]
                if (adjacent := paired.get((at - 1, other - 1))) and adjacent[0] >= score:
                    score, before = adjacent[0], (at - 1, other - 1)
                paired[at, other] = score + 1, before
                choices.append((score + 1, (at, other)))
            row.append(max(choices))
        best = row
    pairs, pair = [], paired[len(left) - 1, len(right) - 1][1]
    while pair != (-1, -1):
        pairs.append(pair)
        pair = paired[pair][1]
    return pairs[::-1]
