"""Faults that show only in a corpus as a whole."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from simgym.core.errors import SimgymError
from simgym.core.limits import check_sentence
from simgym.core.text import CHARACTER_LANGUAGES
from simgym.data.columns import Pair
from simgym.data.rows import Row, located

_IDEOGRAPH = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
# Frequent words that belong to just one of these languages.
_MARKERS = {
    "en": "the and of is that this it we you with have for",
    "de": "der die das und ist nicht ich wir ein eine mit für",
    "fr": "les et est une nous vous pour dans pas qui avec sont",
    "es": "el los las y una por para con está pero muy",
    "ro": "și şi în să pentru cu sunt din că pe",
}
_SAMPLED_ROWS = 1000


def check_rows(name: str, rows: Sequence[Row], pair: Pair) -> None:
    if not rows:
        raise SimgymError(f"The corpus {name} is empty: it holds no sentence.")
    _check_complete(rows)
    _check_lengths(rows)
    _check_talks(rows)
    _check_offsets(rows)
    _check_languages(name, rows[:_SAMPLED_ROWS], pair)


def _check_complete(rows: Sequence[Row]) -> None:
    for row in rows:
        if not row.source:
            raise SimgymError(f"{row.place}: the source is empty.")
    for field in ("reference", "talk"):
        lacking = [row for row in rows if not getattr(row, field)]
        if 0 < len(lacking) < len(rows):
            raise SimgymError(f"{lacking[0].place}: the {field} is missing. Give one for every sentence, or for none.")


def _check_lengths(rows: Sequence[Row]) -> None:
    """Before any text is segmented or timed."""
    for field in ("source", "reference"):
        texts = [getattr(row, field) for row in rows]
        longest = max(range(len(rows)), key=lambda at: len(texts[at]))
        with located(rows[longest].place):
            check_sentence(field, len(texts[longest]))


def _check_talks(rows: Sequence[Row]) -> None:
    """A talk that is typed in two ways would lose its context and its timeline at the change."""
    spellings: dict[str, str] = {}
    for row in rows:
        first = spellings.setdefault(unicodedata.normalize("NFKC", row.talk).casefold().rstrip("."), row.talk)
        if first != row.talk:
            raise SimgymError(f"{row.place}: the talk '{row.talk}' was '{first}' above. Spell it one way.")


def _check_offsets(rows: Sequence[Row]) -> None:
    placed = {row.talk for row in rows if row.talk and row.offset_s is not None}
    for row in rows:
        if row.offset_s is None and row.talk in placed:
            raise SimgymError(
                f"{row.place}: the offset is missing. Give one for every sentence of a talk, or for none."
            )


def _check_languages(name: str, rows: Sequence[Row], pair: Pair) -> None:
    """Catch swapped columns and a wrong language, where the script or the commonest words show it."""
    source, reference = (" ".join(getattr(row, field) for row in rows) for field in ("source", "reference"))
    # Two columns that each look like the other's language need less evidence than one that looks wrong.
    swapped = _other_language(source, pair.source_lang, 3) and _other_language(reference, pair.lang, 3)
    for field, text, lang in (("source", source, pair.source_lang), ("reference", reference, pair.lang)):
        ideographs = len(_IDEOGRAPH.findall(text))
        wrong_script = not ideographs if lang in CHARACTER_LANGUAGES else ideographs * 3 > len(text)
        if text.strip() and (swapped or wrong_script or _other_language(text, lang, 30)):
            raise SimgymError(
                f"{name}: the {field} text is not in '{lang}': it starts with '{text[:30]}'. "
                "Check the languages, the order of the columns, and that the file was saved as UTF-8."
            )


def _other_language(text: str, lang: str, evidence: int) -> bool:
    if lang not in _MARKERS:
        return False
    words = Counter(re.findall(r"\w+", text.lower()))
    hits = {other: sum(words[word] for word in markers.split()) for other, markers in _MARKERS.items()}
    return max(hits.values()) >= max(evidence, 10 * hits[lang])
