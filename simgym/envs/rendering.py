"""The two timelines of an episode, the speaker's and the interpreter's, as text or as a picture."""

import io
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simgym.core.actions import Action
from simgym.core.errors import unknown
from simgym.core.files import write_atomically
from simgym.core.trace import Trace

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}

COLOURS = {
    Action.READ: "#d5dbe1",
    Action.WRITE: "#9ecae1",
    Action.SENTENCE_CUT: "#a1d99b",
    Action.DROP: "#fcae91",
    Action.PARTIAL_SUMMARIZATION: "#cbb7e6",
    Action.PRONOMINALIZATION: "#fdd87f",
}
_CJK_FONTS = ("Noto Sans CJK", "Noto Sans SC", "Source Han Sans", "WenQuanYi", "PingFang", "Microsoft YaHei", "SimHei")


class Spoken(NamedTuple):
    start_s: float
    end_s: float
    text: str
    action: Action
    """What edited a source word (READ if nothing did), or what committed a target unit."""


def check_render_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in RENDER_METADATA["render_modes"]:
        raise unknown("render mode", mode, RENDER_METADATA["render_modes"])
    return mode


def render(trace: Trace, mode: str | None) -> Any:
    """Only heard words are shown."""
    return None if mode is None else as_text(trace) if mode == "ansi" else as_picture(trace)


def timelines(trace: Trace) -> tuple[list[Spoken], list[Spoken]]:
    """The heard source words, and the committed target units."""
    sentence = trace.sentence
    edits = {
        at: step.move.action
        for step in trace.steps
        if step.move.span and step.move.action in (Action.DROP, Action.PRONOMINALIZATION)
        for at in range(*step.move.span)
    }
    source = [
        Spoken(sentence.word_start(at), sentence.word_ends[at], sentence.words[at], edits.get(at, Action.READ))
        for at in range(trace.steps[-1].heard if trace.steps else 1)
    ]
    actions = [step.move.action for step in trace.steps for _ in range(step.units)]
    target = [
        Spoken(onset, onset + trace.clock.duration_s(unit), unit, action)
        for onset, unit, action in zip(trace.onsets, trace.units, actions, strict=True)
    ]
    return source, target


def as_text(trace: Trace) -> str:
    """Time runs down the page. A source word stands at its end, and a target unit at its onset."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def label(spoken: Spoken) -> str:
        return spoken.text + ("" if spoken.action in (Action.READ, Action.WRITE) else f" [{spoken.action.name}]")

    source, target = timelines(trace)
    events = [(word.end_s, 0, label(word)) for word in source] + [(unit.start_s, 1, label(unit)) for unit in target]
    if trace.busy_at_start_s > 0:
        events.insert(0, (trace.busy_at_start_s, 1, "[end of earlier sentences]"))
    rows: dict[str, tuple[list[str], list[str]]] = {}
    for time_s, side, text in sorted(events, key=lambda event: event[0]):
        rows.setdefault(f"{time_s:.2f}", ([], []))[side].append(text)
    table = Table("time (s)", "speaker", "interpreter", box=None, header_style=None)
    for time, (heard, said) in rows.items():
        table.add_row(time, Text(" ".join(heard)), Text(" ".join(said)))
    Console(file=(page := io.StringIO()), width=100, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def as_picture(trace: Trace) -> np.ndarray:
    """uint8, 320 × 1200 × 3."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    source, target = timelines(trace)
    figure = Figure(figsize=(12, 3.2), dpi=100)
    axes = figure.add_axes((0.075, 0.14, 0.915, 0.74))
    for lane, spoken in ((1, source), (0, target)):
        bars = [(one.start_s, one.end_s - one.start_s) for one in spoken]
        axes.broken_barh(bars, (lane - 0.47, 0.94), facecolors=[COLOURS[one.action] for one in spoken], edgecolor="w")
        for one in spoken:
            place, angle = ((one.start_s + one.end_s) / 2, lane), 90 if len(one.text) > 2 else 0
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": 9, "family": fonts(), "parse_math": False}
            axes.text(*place, one.text, rotation=angle, **style)
    if trace.busy_at_start_s > source[0].start_s:
        queue = source[0].start_s, trace.busy_at_start_s - source[0].start_s
        axes.broken_barh([queue], (-0.47, 0.94), facecolors="0.93", edgecolor="w", hatch="//")
        axes.text(queue[0] + queue[1] / 2, 0, "backlog", rotation=90, ha="center", va="center", size=9)
    axes.axvline(trace.steps[-1].time_s if trace.steps else source[0].end_s, color="0.3", linestyle=":")
    last_s = max(trace.busy_at_start_s, *(one.end_s for one in source + target))
    axes.set(xlim=(source[0].start_s, max(source[0].start_s + 4, last_s + 0.2)))
    axes.set(ylim=(-0.5, 1.5), xlabel="seconds")
    axes.set_yticks([1, 0], ["speaker", "interpreter"])
    keys = [Patch(color=colour, label=action.name) for action, colour in COLOURS.items()]
    figure.legend(handles=keys, loc="upper center", ncols=len(keys), frameon=False, fontsize=9)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        canvas.draw()
    if any("missing from font" in str(warning.message) for warning in caught):
        warnings.warn("No installed font has all of this text. For Chinese, install Noto Sans CJK.", stacklevel=2)
    return np.asarray(canvas.buffer_rgba())[:, :, :3].copy()


def save_picture(trace: Trace, path: str | Path) -> None:
    from matplotlib.image import imsave

    imsave(picture := io.BytesIO(), as_picture(trace), format="png")
    write_atomically(path, picture.getvalue())


@cache
def fonts() -> list[str]:
    """Matplotlib font families that cover Latin text and, where one is installed, Chinese."""
    from matplotlib.font_manager import get_font_names

    return ["DejaVu Sans", *sorted(name for name in get_font_names() if name.startswith(_CJK_FONTS))]
