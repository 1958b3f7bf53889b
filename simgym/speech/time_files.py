"""Word times that another tool found: Whisper JSON, Praat TextGrid and CTM."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError, unknown
from simgym.core.text import CHARACTER_LANGUAGES, split_source
from simgym.data.decoding import clean, read_lines
from simgym.data.rows import NOT_TEXT, located, place_of
from simgym.runtime.optional import library
from simgym.speech.timed_words import TimedWord, in_order, regroup

TIME_SUFFIXES = frozenset({".json", ".textgrid", ".ctm"})

_NOT_A_WORD = re.compile(r"sil|sp|spn|SIL|SP|SPN|!SIL|<.*>|\[.*\]|\{.*\}|")
_WORD_TIER = re.compile(r"(.*\W)?(words?|ort(-mau)?)", re.IGNORECASE)
_OVERLAP_S = 1.0
"""Whisper lets words overlap a little where two of its windows meet."""

Entry = tuple[str, TimedWord]
"""A word, after its place for messages."""


def read_times(path: str | Path, lang: str, tier: str | None = None) -> dict[str, list[TimedWord]]:
    """The words of each recording in the file, by its name. Only a CTM can hold more than one."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in TIME_SUFFIXES:
        raise SimgymError(f"Cannot tell the format of {path} from its name. Word times are .json, .TextGrid or .ctm.")
    lines = read_lines(path, [lang])
    if not lines:
        raise SimgymError(f"{path} is empty.")
    if suffix == ".ctm":
        recordings = _ctm(lines, path)
    else:
        recordings = {path.stem: _json(lines, path) if suffix == ".json" else _textgrid(lines, path, tier)}
    return {name: _words(entries, path, lang) for name, entries in (recordings or {"": []}).items()}


def _words(entries: Sequence[Entry], path: Path, lang: str) -> list[TimedWord]:
    entries = [(place, word) for place, word in entries if not _NOT_A_WORD.fullmatch(clean(word.text))]
    if not any(character.isalnum() for _, word in entries for character in word.text):
        raise SimgymError(f"{path} holds no word.")
    latest_s = 0.0
    for place, (text, start_s, end_s) in entries:
        if end_s < start_s or start_s < latest_s - _OVERLAP_S:
            raise SimgymError(f"{place}: times run backwards at '{clean(text)}', from {start_s:g} to {end_s:g} s.")
        latest_s = max(latest_s, start_s)
    pieces = [word._replace(text=clean(word.text)) for _, word in entries]
    if sum(len(split_source(piece.text, lang)) > 2 for piece in pieces) * 2 > len(pieces):
        raise SimgymError(f"{path} times whole phrases, such as '{pieces[0].text[:40]}', not single words.")
    # Whisper starts each word with a space, and so marks the later parts of `well-known` or `1,000` by having none.
    spaces_given = sum(word.text.startswith(" ") for _, word in entries) * 2 > len(entries)
    text = ""
    for (_, word), piece in zip(entries, pieces, strict=True):
        wide = lang in CHARACTER_LANGUAGES and not (text[-1:].isascii() and piece.text[0].isascii())
        joined = not word.text.startswith(" ") if spaces_given else wide or re.fullmatch(r"[,.;:!?]+", piece.text)
        text += piece.text if joined else f" {piece.text}"
    return in_order(regroup(pieces, split_source(text, lang)))


def _seconds(value: object) -> float:
    try:
        seconds = float(str(value).replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise SimgymError(f"a time must be a number of seconds from 0 up, not {value!r:.40}")
    return seconds


def _ctm(lines: Sequence[str], path: Path) -> dict[str, list[Entry]]:
    channels: dict[tuple[str, str], list[Entry]] = {}
    for number, line in enumerate(map(clean, lines), start=1):
        if not line or line.startswith((";;", "#")):
            continue
        with located(place := place_of(path, number)):
            cells = line.split()
            if len(cells) < 5:
                raise SimgymError("a CTM line has a recording, a channel, a start, a duration and a word")
            if len(cells) > 5 and not re.fullmatch(r"[-+\d.,eE]+|<?NA>?", cells[5]):
                raise SimgymError(f"after the word comes its confidence, not '{cells[5]}'. A CTM line times one word")
            start_s = _seconds(cells[2])
            word = TimedWord(cells[4], start_s, start_s + _seconds(cells[3]))
        channels.setdefault((cells[0], cells[1]), []).append((place, word))
    one_each = len({name for name, _ in channels}) == len(channels)
    return {name if one_each else f"{name}-{channel}": entries for (name, channel), entries in channels.items()}


def _json(lines: Sequence[str], path: Path) -> list[Entry]:
    try:
        content = json.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        place = place_of(path, getattr(error, "lineno", 1))
        raise SimgymError(f"{place}: this is not valid JSON ({getattr(error, 'msg', error)}).") from None
    words: list[tuple[str, str, float | None, float | None]] = []
    for number, item in enumerate(_json_words(content, path), start=1):
        with located(place := f"{path}, word {number}"):
            text = item.get("word", item.get("text")) if isinstance(item, dict) else None
            if not isinstance(text, str):
                raise SimgymError('expected an object such as {"word": "so", "start": 1.2, "end": 1.4}')
            if code := NOT_TEXT.search(text):
                raise SimgymError(f"it holds U+{ord(code[0]):04X}, which is not text")
            times = item.get("timestamp", [item.get("start"), item.get("end")])
            if not isinstance(times, list) or len(times) != 2:
                raise SimgymError("'timestamp' must hold a start and an end")
            start_s, end_s = (None if time is None else _seconds(time) for time in times)
        words.append((place, text, start_s, end_s))
    if sum(None in word for word in words) * 2 > len(words):
        raise SimgymError(f"{path}: most of its words lack a 'start' or an 'end'.")
    # WhisperX gives numbers no times, and transformers gives none to the end of a word that was cut off.
    entries: list[Entry] = []
    for at, (place, text, start_s, end_s) in enumerate(words):
        if start_s is None:
            start_s = entries[-1][1].end_s if entries else next(word[2] for word in words if word[2] is not None)
        if end_s is None:
            end_s = max(start_s, next((word[2] for word in words[at + 1 :] if word[2] is not None), start_s))
        entries.append((place, TimedWord(text, start_s, end_s)))
    return entries


def _json_words(content: Any, path: Path) -> list[Any]:
    items = content
    if isinstance(content, dict):
        items = next((content[key] for key in ("words", "chunks", "segments") if content.get(key)), None)
    if not isinstance(items, list) or (isinstance(content, dict) and items is content.get("segments")):
        segments = items if isinstance(items, list) else [None]
        if not all(isinstance(segment, dict) and isinstance(segment.get("words"), list) for segment in segments):
            raise SimgymError(
                f"{path} holds no word times: it needs 'words', 'chunks', or 'segments' that each have 'words'. "
                "Run Whisper with --word_timestamps True."
            )
    return [
        word for item in items for word in (item["words"] if isinstance(item, dict) and "words" in item else [item])
    ]


def _textgrid(lines: Sequence[str], path: Path, wanted: str | None) -> list[Entry]:
    parser = library("praatio.utilities.textgrid_io", "Reading a TextGrid", "speech")
    kept = [line.strip() for line in lines if line.strip()]
    try:
        # praatio finds the header's values by their line number.
        grid = parser.parseTextgridStr("\n".join([*kept[:2], "", *kept[2:], ""]), includeEmptyIntervals=True)
        tiers = [tier for tier in grid["tiers"] if tier["class"] == "IntervalTier"]
    except Exception:
        raise SimgymError(f"{path} is not a TextGrid in Praat's long or short text form, or is truncated.") from None
    names = [tier["name"] for tier in tiers]
    if wanted is not None and wanted not in names:
        raise SimgymError(f"{path}: {unknown('tier', wanted, names)}")
    if wanted is not None or len(tiers) > 1:
        tiers = [tier for tier in tiers if (tier["name"] == wanted if wanted else _WORD_TIER.fullmatch(tier["name"]))]
    if len(tiers) != 1 or (wanted is None and tiers[0]["name"].lower() in ("phone", "phones")):
        raise SimgymError(f"{path}: cannot tell which tier holds the words. Pass --tier with one of {names}.")
    entries = []
    for number, (start, end, label) in enumerate(tiers[0]["entries"], start=1):
        with located(place := f"{path}, interval {number}"):
            entries.append((place, TimedWord(label, _seconds(start), _seconds(end))))
    # praatio stops without complaint where the text does.
    name = re.escape(tiers[0]["name"].replace('"', '""'))
    size = re.search(rf'"{name}"\n(?:(?:xm.. ?= ?)?[-+\d.e]+\n){{2}}(?:intervals: ?size ?= ?)?(\d+)', "\n".join(kept))
    if size and int(size[1]) > len(entries):
        raise SimgymError(f"{path} is truncated: its tier promises {size[1]} intervals, but holds {len(entries)}.")
    return entries
