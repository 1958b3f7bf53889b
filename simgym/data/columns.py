"""What the name of a column, or a JSON key, means."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from simgym.core.errors import SimgymError
from simgym.core.text import language
from simgym.data.decoding import clean

_NAMES = {
    "source": ("source", "src"),
    "reference": ("reference", "ref", "target", "tgt", "trg", "translation"),
    "talk": ("talk", "talk_id", "talkid"),
    "line": ("line",),
}
_TIME_NAMES = {
    "word_ends": ("word_ends", "word_end_times"),
    "word_starts": ("word_starts", "word_start_times"),
    "duration_s": ("duration",),
    "offset_s": ("offset", "start", "start_time"),
    "end_s": ("end", "end_time"),
}
_UNITS = {"": 1, "_s": 1, "_sec": 1, "_seconds": 1, "_ms": 1000}
_LANGUAGE_NAMES = {
    "english": "en",
    "englisch": "en",
    "german": "de",
    "deutsch": "de",
    "chinese": "zh",
    "中文": "zh",
    "french": "fr",
    "spanish": "es",
    "romanian": "ro",
    "japanese": "ja",
}


@dataclass(frozen=True, slots=True)
class Column:
    field: str
    per_second: int = 1
    """1000 where the name says that times are in milliseconds."""


_SPELLED = {
    **{name: Column(field) for field, names in _NAMES.items() for name in names},
    **{
        name + unit: Column(field, per_second)
        for field, names in _TIME_NAMES.items()
        for name in names
        for unit, per_second in _UNITS.items()
    },
}
_COLUMNS = {name.replace("_", ""): column for name, column in _SPELLED.items()}
_RARELY_LANGUAGES = frozenset({"id", "no", "ms", "mt", "to"})
# One letter from a known name, but words in their own right.
_NO_SLIPS = frozenset({"task", "taskid", "star", "stars", "stat", "stats"})


def language_named(name: str) -> str | None:
    """The language that a column name or a file ending stands for, if any."""
    try:
        return _LANGUAGE_NAMES.get(name.lower()) or language(name)
    except SimgymError:
        return None


@dataclass(frozen=True, slots=True)
class Pair:
    """The languages that were asked for."""

    source_lang: str
    lang: str

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_lang, self.lang


def _parts_of(name: str) -> list[str]:
    """The words of a name that bear on its meaning."""
    return [part for part in re.findall(r"[^\W_]+", clean(name).lower()) if part not in ("text", "sentence")]


@lru_cache(maxsize=1024)
def column_named(name: str, pair: Pair) -> Column | None:
    """The meaning of `Source`, ` word ends `, `text_de`, `zh_CN` or `target (de)`."""
    name = clean(name).lower().lstrip("# ")
    if len(name) > 30 or re.search(r"[,;|]|[.!?]$", name):
        return None
    parts = _parts_of(name)
    if column := _COLUMNS.get("".join(parts)):
        return column
    role = _COLUMNS.get(parts[0]) if len(parts) > 1 else None
    found = language_named("-".join(parts[1:] if role else parts)) if parts and len(parts) <= 3 else None
    if found not in pair.languages or (not role and " " in name and len(parts) > 1):
        return None
    column = Column("source" if found == pair.source_lang else "reference")
    return column if role in (None, column) else None


def language_of_column(name: str) -> str | None:
    """The language, of those with a two-letter code, whose translations a column of this name would hold."""
    for found in map(language_named, _parts_of(name)[:2]):
        is_likely = found and len(found) == 2 and found not in _RARELY_LANGUAGES
        if found and is_likely and column_named(name, Pair("", found)) == Column("reference"):
            return found
    return None


def columns_of(names: Sequence[str], pair: Pair) -> list[Column | None]:
    """The meaning of each name. Two names for one thing are an error, and so is one that looks misspelt."""
    columns = [column_named(name, pair) for name in names]
    seen: dict[str, str] = {}
    for name, column in zip(names, columns, strict=True):
        if column is None:
            continue
        if column.field in seen:
            both = quoted((seen[column.field], name), " and ")
            raise SimgymError(f"both {both} could be the {column.field}. Remove or rename one")
        seen[column.field] = name
    for name, column in zip(names, columns, strict=True):
        if column is None and (meant := _misspelt(name)) and _SPELLED[meant].field not in seen:
            raise SimgymError(
                f"{quoted([name])} is not a known name. Did you mean '{meant}'? To have it ignored, give it a name "
                "that is less like that"
            )
    return columns


@lru_cache(maxsize=1024)
def _misspelt(name: str) -> str | None:
    """The known name that is one slip of the keys away. Short names have too many neighbours to tell."""
    typed = "".join(_parts_of(name))
    if typed in _NO_SLIPS:
        return None
    for meant in sorted(_SPELLED, key=lambda name: not name.endswith("_ms")):  # A hint must keep the unit.
        letters = meant.replace("_", "")
        if meant.endswith("_ms") and not typed.endswith("ms"):
            continue
        if (len(letters) > 4 or meant == "talk") and one_slip_apart(typed, letters):
            return meant
    return None


def one_slip_apart(one: str, other: str) -> bool:
    """A letter is missing, added or wrong, or two have changed places."""
    while one and one[0] == other[:1]:
        one, other = one[1:], other[1:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one == other[1::-1] + other[2:]


def quoted(names: Iterable[str], between: str = ", ") -> str:
    return between.join(f"'{clean(name)[:40]}'" for name in names)
