"""A group's figures for papers, as PNG and PDF."""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean
from textwrap import fill
from typing import Literal, NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from simgym.core.actions import Action
from simgym.envs.rendering import COLOURS, fonts
from simgym.evaluation.board.model import Board, Entry, Group, Metric
from simgym.evaluation.site.escaping import one_line

_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8f63d2", "#8c8c8c", "#a6761d")
_MARKERS = "os^Dv"
_MOST_LABEL_CHARACTERS = 48
_FIRST_CJK_CHARACTER = "\u2e80"


class Look(NamedTuple):
    colour: str
    marker: str


class Plot(NamedTuple):
    id: str
    title: str
    draw: Callable[[Figure], None]


def system_looks(board: Board) -> dict[str, Look]:
    """By a system's name, so that it looks the same in every group, on the page and on paper."""
    names = dict.fromkeys(system.name for group in board.groups for system in group.systems)
    return {name: Look(_PALETTE[at % len(_PALETTE)], _MARKERS[at % len(_MARKERS)]) for at, name in enumerate(names)}


def group_plots(group: Group, looks: dict[str, Look]) -> list[Plot]:
    """The ranking's curves, BLEU against AL as most papers draw it, and the use of the actions."""
    metrics = {metric.key: metric for metric in group.metrics}
    axes = {"curves": (metrics["lag_s"], group.ranked_by)}
    if "al" in metrics and "bleu" in metrics:
        axes["bleu-al"] = metrics["al"], metrics["bleu"]
    plots = [curves_plot(group, looks, f"{group.id}-{name}", x, y) for name, (x, y) in axes.items()]
    return [*plots, Plot(f"{group.id}-actions", "Use of each action", partial(_actions, group))]


def curves_plot(group: Group, looks: dict[str, Look], id: str, x: Metric, y: Metric) -> Plot:
    return Plot(id, f"{y.label} against {x.label}", partial(_curves, group, looks, x, y))


def pictures(plot: Plot) -> Iterator[tuple[str, bytes]]:
    """Each file's ending and content. The same plot gives the same bytes."""
    # From the defaults, since a user's own settings might send a stranger's text to TeX.
    with style.context(["default", {"font.family": fonts(), "font.size": 9, "text.parse_math": False}]):
        figure = Figure(layout="constrained")
        plot.draw(figure)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            figure.savefig(png := io.BytesIO(), format="png", dpi=200, metadata={"Software": None})
            figure.set_layout_engine("none")
            with style.context({"pdf.fonttype": _font_type(figure)}):
                figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    if any("missing from font" in str(warning.message) for warning in caught):
        warnings.warn(f"No installed font has every character in the figure {plot.id}.", stacklevel=2)
    yield "png", png.getvalue()
    yield "pdf", pdf.getvalue()


def _font_type(figure: Figure) -> int:
    """Publishers ask for TrueType (42), but Matplotlib can embed most CJK fonts only as Type 3."""
    return 3 if any(max(text.get_text(), default="") >= _FIRST_CJK_CHARACTER for text in figure.findobj(Text)) else 42


def _label(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= _MOST_LABEL_CHARACTERS else text[: _MOST_LABEL_CHARACTERS - 1] + "…"


def _title(figure: Figure, group: Group) -> None:
    figure.suptitle(fill(one_line(group.title), 85, max_lines=2, placeholder=" …"), fontsize=9)


def _curves(group: Group, looks: dict[str, Look], x: Metric, y: Metric, figure: Figure) -> None:
    def points(entries: tuple[Entry, ...]) -> list[list[float]]:
        pairs = ((entry.scores[x.key], entry.scores[y.key]) for entry in entries)
        known = sorted((across, up) for across, up in pairs if across is not None and up is not None)
        return [[across for across, _ in known], [up for _, up in known]]

    axes, keys = figure.subplots(), []
    for system in group.systems:
        colour, marker = looks[system.name]
        for curve in system.curves:
            (line,) = axes.plot(*points(curve.entries), color=colour, marker=marker, markersize=4.5, linewidth=1.2)
        keys.append((line, _label(system.name)))
    if (x.key, y.key) == ("lag_s", group.ranked_by.key):
        (line,) = axes.step(*points(group.front), "--", where="post", color="0.55", linewidth=0.9, zorder=1)
        keys.append((line, "Pareto front"))
    axes.set(xlabel=_label(x.label), ylabel=_label(y.label))
    _tidy(axes, "both")
    columns = max(1, min(4, 80 // (6 + max(len(label) for _, label in keys))))
    figure.set_size_inches(6.4, 3.9 + 0.19 * -(-len(keys) // columns))
    # Named afterwards: some releases leave a label that starts with an underscore out of the legend.
    lines = [line for line, _ in keys]
    legend = figure.legend(lines, ["-"] * len(keys), loc="outside lower center", ncols=columns, frameon=False)
    for text, (_, label) in zip(legend.get_texts(), keys, strict=True):
        text.set_text(label)
    _title(figure, group)


def _actions(group: Group, figure: Figure) -> None:
    """A panel for each action that was used. A bar is a system's mean, and a dot is one of its entries."""
    used = [action for action in Action if any(entry.actions[action.name] for entry in group.entries)]
    names = [_label(system.name) for system in group.systems]
    figure.set_size_inches(max(6.4, 1.5 * len(used) + 0.075 * max(map(len, names))), 1.5 + 0.24 * len(names))
    panels = figure.subplots(1, len(used), sharey=True, squeeze=False)[0]
    for action, axes in zip(used, panels, strict=True):
        rates = [
            [entry.actions[action.name] / group.sentences for curve in system.curves for entry in curve.entries]
            for system in group.systems
        ]
        axes.barh(range(len(rates)), list(map(fmean, rates)), color=COLOURS[action], height=0.7)
        dots = [(rate, row) for row, own in enumerate(rates) for rate in own]
        axes.plot(*zip(*dots, strict=True), ".", color="0.25", markersize=3, clip_on=False)
        axes.set_title(action.name, fontsize=7.5)
        axes.locator_params(axis="x", nbins=3)
        _tidy(axes, "x")
    panels[0].set_yticks(range(len(names)), names)
    panels[0].invert_yaxis()
    figure.supxlabel("Moves per sentence (bar: mean of a system's entries; dot: one entry)", fontsize=9)
    _title(figure, group)


def _tidy(axes: Axes, grid: Literal["both", "x"]) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(axis=grid, alpha=0.25)
