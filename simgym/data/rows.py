"""One record of a corpus file, whatever its format, with its values checked."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError
from simgym.data.columns import Pair, columns_of, language_named, quoted
from simgym.data.decoding import clean

_NUMBER = re.compile(r"[+-]?(\d++[.,]?\d*+|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"\d{1,3}(?P<group>[., '])\d{3}((?P=group)\d{3})*(?!(?P=group))[.,]\d+")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_RUNNING_TEXT = re.compile(r"[^\W\d]{2}\W? [^\W\d]|[^\W\d][.!?]$|[\u3040-\u9fff]")
NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1b\ud800-\udfff]")  # JSON can escape control codes and half characters.


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The file and line, for messages."""
    source: str = ""
    reference: str = ""
    talk: str = ""
    word_ends: tuple[float, ...] | None = None
    word_starts: tuple[float, ...] | None = None
    duration_s: float | None = None
    offset_s: float | None = None
    ignored: tuple[str, ...] = ()
    """The names of the columns that were not understood."""


@dataclass(frozen=True, slots=True)
class Record:
    """A table's row or a JSON object, as it stands in the file."""

    place: str
    names: Sequence[str]
    values: Sequence[object]


def place_of(path: Path, line: int) -> str:
    return f"{path}, line {line}"


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the file and line in front of an error's cause."""
    try:
        yield
    except SimgymError as error:
        raise SimgymError(f"{place}: {str(error).rstrip('.')}.") from None


def to_row(record: Record, pair: Pair, *, needs_source: bool = True) -> Row:
    with located(record.place):
        columns = columns_of(record.names, pair)
        fields = {column.field for column in columns if column}
        if needs_source and "source" not in fields:
            raise SimgymError(
                f"none of {quoted(record.names)} is the source. Name it 'source' or '{pair.source_lang}', "
                "or pass another source language"
            )
        values: dict[str, Any] = {}
        for name, value, column in zip(record.names, record.values, columns, strict=True):
            if column is None:
                if needs_source and "reference" not in fields and _may_be_reference(name, value):
                    raise SimgymError(
                        f"there is no reference in '{pair.lang}', but there is text under {quoted([name])}. Name that "
                        f"'reference' or '{pair.lang}', pass its language, or remove it to run without references"
                    )
            elif column.field in ("source", "reference", "talk"):
                values[column.field] = _text(name, value, is_label=column.field == "talk")
            elif (
                column.field == "line" or value is None or value == [] or (isinstance(value, str) and not clean(value))
            ):
                continue
            elif column.field in ("word_ends", "word_starts"):
                values[column.field] = tuple(_seconds(name, item, column.per_second) for item in _items(name, value))
            else:
                values[column.field] = _seconds(name, value, column.per_second)
        if (end_s := values.pop("end_s", None)) is not None and "duration_s" not in values:
            if "offset_s" not in values:
                raise SimgymError("an end time needs a start time beside it")
            values["duration_s"] = round(end_s - values["offset_s"], 6)
        ignored = tuple(name for name, column in zip(record.names, columns, strict=True) if column is None)
        return Row(record.place, **values, ignored=ignored)


def _may_be_reference(name: str, value: object) -> bool:
    if isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, str) or not value.strip():
        return False
    name = clean(name).lower()
    return bool(_RUNNING_TEXT.search(value.strip()) or (len(name) == 2 and name != "id" and language_named(name)))


def _text(name: str, value: object, *, is_label: bool) -> str:
    if value is None:
        return ""
    if is_label and isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        return str(value).removesuffix(".0")
    if not isinstance(value, str):
        raise SimgymError(f"{quoted([name])} must be one text, not {value!r:.60}")
    if code := NOT_TEXT.search(value):
        raise SimgymError(f"{quoted([name])} holds U+{ord(code[0]):04X}, which is not text")
    return clean(value)


def _items(name: str, value: object) -> Sequence[object]:
    """The times in a JSON list, or in a cell such as `0.3 0.7`, `[0.3, 0.7]`, `0.3,0.7` or `0,3; 0,7`."""
    if isinstance(value, list):
        return value
    if not isinstance(value, str):
        return [value]
    pieces = [piece.rstrip(",") for piece in re.split(r"[\s;|]+", clean(value).strip("[]() "))]
    if "." in value or any(piece.count(",") > 1 for piece in pieces):
        if len(pieces) > 1 and any("," in piece for piece in pieces):
            raise SimgymError(f"{quoted([name])} mixes decimal points and commas")
        pieces = [part for piece in pieces for part in piece.split(",")]
    return [piece for piece in pieces if piece]


def _seconds(name: str, value: object, per_second: int) -> float:
    number = math.nan
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        text = clean(str(value))
        if per_second > 1 and isinstance(value, str) and _MAYBE_THOUSANDS.fullmatch(text):
            raise SimgymError(f"'{text}' under {quoted([name])} could be thousands or a fraction. Write whole numbers")
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped["group"], "")
        if _NUMBER.fullmatch(text):
            number = float(text.replace(",", "."))
    if not (math.isfinite(number) and number >= 0):
        raise SimgymError(f"{quoted([name])} must hold times as plain numbers from 0 up, not {value!r:.60}")
    return abs(number) / per_second  # No -0.0, which would hash differently.
