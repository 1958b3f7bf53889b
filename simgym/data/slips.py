"""Finding stretches of a corpus whose translations are out of step, from the lengths of the sentences alone."""

import math
from collections.abc import Sequence
from statistics import median

from simgym.data.rows import Row

_SHIFTS = (1, -1, 2, -2, 3, -3)
# Misfits are distances between logarithms of length. The cap keeps one odd pair from weighing much.
_WORST_MISFIT = 0.7
_MARGIN = 0.1
_EVIDENCE = 3.0


def find_slip(rows: Sequence[Row]) -> str | None:
    """A message on the stretch in which a neighbour's reference fits each source far better than its own, if any."""
    if not rows[0].reference:
        return None
    sources = [math.log(len(row.source)) for row in rows]
    references = [math.log(len(row.reference)) for row in rows]
    usual = median(references) - median(sources)
    expected = [length + usual for length in sources]
    own = [min(abs(real - due), _WORST_MISFIT) for real, due in zip(references, expected, strict=True)]
    best = (_EVIDENCE, 0, 0, 0)
    for shift in _SHIFTS:
        gain, start = 0.0, max(0, -shift)
        for at in range(start, len(rows) - max(0, shift)):
            gain += own[at] - min(abs(references[at + shift] - expected[at]), _WORST_MISFIT) - _MARGIN
            if gain <= 0:
                gain, start = 0.0, at + 1
            elif gain > best[0]:
                best = (gain, shift, start, at)
    _, shift, first, last = best
    if not shift:
        return None
    return (
        f"{rows[first].place}: from about here, {last - first + 1} sentences look out of step. By their lengths, "
        f"each translation stands {abs(shift)} {'below' if shift > 0 else 'above'} its source. "
        "Look for a line that is missing on one side."
    )
