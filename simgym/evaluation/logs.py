"""Other tools' logs: SimulEval's `instances.log` and OmniSTEval's resegmented JSONL."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from simgym.core.errors import SimgymError, unknown
from simgym.core.text import CHARACTER_LANGUAGES, language
from simgym.data.decoding import read_lines
from simgym.evaluation.log_entries import Entry, read_entries
from simgym.metrics import Delays
from simgym.metrics.scorers import UNDETERMINED

_AUDIO = re.compile(r"\.(wav|flac|mp3|mp4|m4a|ogg|opus)(:\d+:\d+)?$", re.IGNORECASE)
_KANA = re.compile("[\u3041-\u30fa]")
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_MOST_WORDS = 1e6  # ATD keeps a number for each.
_LANGUAGE_KEYS = ("target_lang", "target_language", "tgt_lang", "lang")


@dataclass(frozen=True, slots=True)
class Log:
    path: Path
    tool: str
    lang: str
    """`und` for an unnamed language written with spaces: every such language is scored alike."""
    source_type: str
    target_unit: str
    sources: tuple[str, ...]
    """Empty strings where the source is speech."""
    hypotheses: tuple[str, ...]
    references: tuple[str, ...]
    delays: tuple[Delays, ...]
    notes: tuple[str, ...]
    """What was inferred, for the report to say."""
    causal: bool = True
    """False if `simgym export` marked the log so."""


def read_log(path: str | Path, *, lang: str | None = None, source_type: str | None = None) -> Log:
    """`lang` and `source_type` (text or speech) replace what a `config.yaml` beside the log says."""
    path = Path(path)
    entries = read_entries(path)
    config = _read_config(path.with_name("config.yaml"))
    # The config's target_type is not read: SimulEval 1.1.4 writes the source's type there. The lines show speech.
    causal = all(entry.causal for entry in entries)
    notes = [] if causal else ["Not causal: the log is of a run that used words before they had been heard."]
    lang = language(lang) if lang else _configured_language(config, path.with_name("config.yaml"))
    if lang is None:
        lang = _language_by_script([entry.reference or entry.prediction for entry in entries])
        script = "a language written with spaces" if lang == UNDETERMINED else f"'{lang}', by its script"
        notes.append(f"The log does not name its target language. It is scored as {script}; --lang sets it.")
    resegmented = any(entry.resegmented for entry in entries)
    source_type = source_type or config.get("source_type") or ("speech" if resegmented else _source_type(entries, path))
    if source_type not in ("text", "speech"):
        raise SimgymError(f"{path}: {unknown('source type', str(source_type), ('text', 'speech'))}")
    unit = _target_unit(entries, lang, path)
    if not resegmented:
        for entry in entries:
            _check_delays(entry, source_type, path)
    # SimulEval writes zeros where it timed nothing.
    timed = source_type == "speech" and any(any(entry.elapsed) for entry in entries)
    if timed and not resegmented:
        notes.append("SimulEval's elapsed times add up all computation so far, which overstates it on long sources.")
    return Log(
        path,
        "omnisteval" if resegmented else "simuleval",
        lang,
        source_type,
        unit,
        tuple(entry.source if source_type == "text" and isinstance(entry.source, str) else "" for entry in entries),
        tuple(entry.prediction for entry in entries),
        tuple(entry.reference for entry in entries),
        tuple(_delays(entry, unit, source_type, path, resegmented=resegmented, timed=timed) for entry in entries),
        tuple(notes),
        causal,
    )


def _delays(entry: Entry, unit: str, source_type: str, path: Path, *, resegmented: bool, timed: bool) -> Delays:
    # Both tools count a reference this way, spaces and all. Their published figures depend on it.
    length = len(entry.reference.split(" ") if unit == "word" else entry.reference.strip())
    if timed and len(entry.elapsed) != len(entry.delays):
        raise SimgymError(
            f"{path}, line {entry.line}: there are {len(entry.elapsed)} elapsed times for {len(entry.delays)} delays."
        )
    if source_type == "text" and entry.source_length > _MOST_WORDS:
        raise SimgymError(f"{path}, line {entry.line}: a source of {entry.source_length:g} words? Is it milliseconds?")
    end = math.inf if entry.time_to_recording_end is None else entry.time_to_recording_end
    return Delays(
        entry.delays,
        entry.source_length,
        length if entry.reference.strip() else 0,
        "words" if source_type == "text" else "ms",
        with_compute=entry.elapsed if timed else None,
        recording_end=end if resegmented else None,
        compute_accumulates=not resegmented,
    )


def _read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        config = yaml.load("\n".join(read_lines(path, ())), Loader=yaml.BaseLoader)  # All strings: `no` is Norwegian.
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise SimgymError(f"{path}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML.") from None
    return (
        {key: value for key, value in config.items() if value not in ("", "null")} if isinstance(config, dict) else {}
    )


def _configured_language(config: dict[str, Any], path: Path) -> str | None:
    try:
        return next((language(str(config[key])) for key in _LANGUAGE_KEYS if key in config), None)
    except SimgymError as error:
        raise SimgymError(f"{path}: {error}") from None


def _language_by_script(texts: Sequence[str]) -> str:
    text = "".join(texts)
    kana, ideographs = len(_KANA.findall(text)), len(_IDEOGRAPH.findall(text))
    if (kana + ideographs) * 5 <= sum(map(str.isalpha, text)):
        return UNDETERMINED
    return "ja" if kana * 10 > ideographs else "zh"


def _source_type(entries: Sequence[Entry], path: Path) -> str:
    sources = [entry.source for entry in entries]
    if all(isinstance(source, list) or _AUDIO.search(source) for source in sources):
        return "speech"
    if all(isinstance(e.source, str) and len(e.source.split()) == e.source_length for e in entries):
        return "text"
    raise SimgymError(
        f"{path}: its sources do not show whether delays count words or milliseconds. "
        "Pass --source-type text or --source-type speech."
    )


def _target_unit(entries: Sequence[Entry], lang: str, path: Path) -> str:
    """Whether there is a delay for each word or for each character. Every line must agree."""
    possible = ["char", "word"] if lang in CHARACTER_LANGUAGES else ["word", "char"]
    for entry in entries:
        text, words = entry.prediction, entry.prediction.split()
        counts = {"word": [len(words)], "char": [len("".join(words)), len(text.replace(" ", "")), len(text)]}
        fitting = [unit for unit in possible if len(entry.delays) in counts[unit]]
        if not fitting:
            found = " or ".join(f"{counts[unit][0]} {'words' if unit == 'word' else 'characters'}" for unit in possible)
            raise SimgymError(
                f"{path}, line {entry.line}: there are {len(entry.delays)} delays for a prediction of {found}."
            )
        possible = fitting
    return possible[0]


def _check_delays(entry: Entry, source_type: str, path: Path) -> None:
    """A resegmented log is exempt: there, a unit can come before its segment starts, or long after it ends."""
    place = f"{path}, line {entry.line}"
    for earlier, later in pairwise((0, *entry.delays)):
        if later < earlier:
            raise SimgymError(f"{place}: the delays run backwards: {earlier:g}, then {later:g}.")
    if source_type == "text" and entry.delays and entry.delays[-1] > entry.source_length:
        raise SimgymError(
            f"{place}: a delay of {entry.delays[-1]:g} words is beyond the source's {entry.source_length:g}."
        )
    if source_type == "text" and isinstance(entry.source, list):
        raise SimgymError(f"{place}: the source is an audio file, but the source type is given as text.")
