"""The words that get linked, and what an aligner sees of them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from simgym.core.text import CHARACTER_LANGUAGES, split_source

_SPOKEN_MARKS = "%&#@§"


class Tokens(NamedTuple):
    """Words with the punctuation at their edges split off."""

    texts: tuple[str, ...]
    word_of: tuple[int, ...]
    is_mark: tuple[bool, ...]


def target_words(text: str, lang: str) -> tuple[str, ...]:
    """The words of a translation, each with its punctuation. Chinese is segmented with jieba.

    Joined by spaces they give the text. In Chinese and Japanese they are joined by nothing, and a word keeps the
    space that stood before it.
    """
    if lang in CHARACTER_LANGUAGES:
        characters = iter(re.findall(r" ?\S", " ".join(text.split())))
        return tuple("".join(next(characters) for _ in word) for word in split_source(text, lang))
    # A mark that stands alone, as in French "Bonjour !", goes with the word before it, or else with the first.
    words: list[str] = []
    for piece in text.split():
        if words and (_all_marks(piece) or _all_marks(words[-1])):
            words[-1] += f" {piece}"
        else:
            words.append(piece)
    return tuple(words)


def join_target(words: Iterable[str], lang: str) -> str:
    """The inverse of `target_words`."""
    return ("" if lang in CHARACTER_LANGUAGES else " ").join(words)


def tokens_of(words: Sequence[str]) -> Tokens:
    found = []
    for at, word in enumerate(words):
        spoken = [place for place, character in enumerate(word) if not _all_marks(character)]
        start, end = (spoken[0], spoken[-1] + 1) if spoken else (0, 0)
        parts = (word[:start], True), (word[start:end], False), (word[end:], True)
        found += [(text.strip(), at, is_mark) for text, is_mark in parts if text.strip()]
    return Tokens(*zip(*found, strict=True)) if found else Tokens((), (), ())


def _all_marks(text: str) -> bool:
    return all(
        character.isspace() or (unicodedata.category(character)[0] == "P" and character not in _SPOKEN_MARKS)
        for character in text
    )
