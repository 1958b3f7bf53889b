"""PsFuture's divergence for every pair of a source prefix and an output prefix, with the path that the policy took."""

import io
import re
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simgym.core.episode import READ, Episode
from simgym.core.files import write_atomically
from simgym.core.sentence import Sentence
from simgym.core.text import CHARACTER_LANGUAGES, CLOSING_MARKS
from simgym.core.trace import Trace
from simgym.envs.rendering import fonts
from simgym.envs.rollout import run_policy
from simgym.envs.turns import Turns
from simgym.policies.psfuture import PsFuture
from simgym.translators.base import State, Translator
from simgym.translators.divergence import divergences

_MOST_LABELLED_CELLS = 900


class Matrix(NamedTuple):
    source: tuple[str, ...]
    target: tuple[str, ...]
    """The policy's translation, in the pieces that it committed. The final WRITE counts unit by unit."""
    values: np.ndarray
    """Target × source: the divergence with the earlier pieces written and the words up to this one heard."""
    heard: tuple[int, ...]
    """The path: how many words had been heard when each piece was written."""


def divergence_matrix(policy: PsFuture, sentence: Sentence, translator: Translator) -> Matrix:
    """The last column is 0: once the source has ended, there is no future to ask about."""
    [trace] = run_policy(policy, [sentence], translator)
    episodes = [Episode(sentence)]
    for _ in sentence.words[1:]:
        episodes.append(episodes[-1].copy())
        episodes[-1].apply(READ)
    pieces, outputs, heard = _pieces(trace)
    values = np.zeros((len(pieces), len(episodes)))
    for row, output in enumerate(outputs):
        turns = Turns.of(episodes[:-1], translator, policy=policy)
        turns.views = [replace(view, output=output) for view in turns.views]
        states = [State(view.words, output) for view in turns.views]
        values[row, :-1] = divergences(translator, states, policy.suffixes(turns, range(len(turns))))
    return Matrix(sentence.words, pieces, values, heard)


def _pieces(trace: Trace) -> tuple[tuple[str, ...], list[str], tuple[int, ...]]:
    """Each piece, the output before it, and the words heard by then. Punctuation is committed with the next word."""
    text, unit = trace.translation, r"\S" if trace.sentence.lang in CHARACTER_LANGUAGES else r"\S+"
    unit_starts = [found.start() for found in re.finditer(unit, text)]
    sizes = [size for step in trace.steps for size in ([1] * step.units if step.move.final else [step.units]) if size]
    firsts = list(accumulate(sizes, initial=0))[:-1]
    starts, delays = [unit_starts[first] for first in firsts], trace.delays
    pieces = tuple(text[start:end].strip() for start, end in pairwise([*starts, len(text)]))
    return pieces, [text[:start].rstrip(CLOSING_MARKS + " ") for start in starts], tuple(delays[at] for at in firsts)


def save_matrix(matrix: Matrix, path: str | Path, title: str) -> None:
    """As a PNG. The path runs along the top of each row, and turns down after the cell in which it writes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows, columns = matrix.values.shape
    with rc_context({"font.family": fonts(), "font.size": 9, "text.parse_math": False}):
        figure = Figure(figsize=(min(40, 3 + 0.42 * columns), min(30, 2 + 0.3 * rows)), layout="constrained")
        axes = figure.subplots()
        cells = axes.pcolormesh(matrix.values, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.3)
        for (row, column), value in np.ndenumerate(matrix.values) if rows * columns <= _MOST_LABELLED_CELLS else ():
            colour, label = "white" if value > 0.55 else "0.2", f"{value:.2f}".removeprefix("0")
            axes.text(column + 0.5, row + 0.5, label, ha="center", va="center", fontsize=7, color=colour)
        corners = [(0, 0), *((heard, row + down) for row, heard in enumerate(matrix.heard) for down in (0, 1))]
        axes.plot(*zip(*corners, strict=True), color="tab:red", linewidth=2, clip_on=False)
        axes.set_xticks(np.arange(columns) + 0.5, matrix.source, rotation=45, ha="left", rotation_mode="anchor")
        axes.set_yticks(np.arange(rows) + 0.5, matrix.target)
        axes.invert_yaxis()
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_xlabel(f"{title}\nRed path: READ goes right, WRITE goes down")
        figure.colorbar(cells, label="divergence", shrink=0.7)
        figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    write_atomically(path, picture.getvalue())
