"""Whether a model's reply holds a reference."""

import json
import re
from typing import NamedTuple

from simgym.core.episode import output_cap
from simgym.core.sentence import Sentence
from simgym.core.text import split_units
from simgym.data.decoding import clean
from simgym.data.rows import NOT_TEXT
from simgym.llm.thoughts import without_thoughts

EMPTY, MALFORMED, CUT_SHORT, REFUSED = "empty", "malformed", "cut short", "refused"
UNTRANSLATED, WRONG_LENGTH = "not translated", "wrong length"
OPENING = '{"translation": "'

_FENCED = re.compile(r"```\w*(.*?)(?:```)?", re.DOTALL)
_PLACEHOLDER = re.compile(r"<the .* text>")
_COPIED_WORDS = 4
"""A shorter sentence, such as a name, may be its own translation."""
_LANGUAGE_NATS = 15.0
_SHORTEST_SHARE, _JUDGED_BYTES = 0.15, 60


class Reply(NamedTuple):
    text: str
    """The reference. With a fault, the reply as it came."""
    fault: str = ""
    model: str = ""
    """As the service named it, if it did."""


def judge(reply: str, sentence: Sentence) -> Reply:
    text = without_thoughts(reply).strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if not text:
        return Reply(reply, EMPTY)
    try:
        members = json.loads(text, strict=False, object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return Reply(reply, CUT_SHORT if text.startswith("{") and "}" not in text else MALFORMED)
    given = [value for name, value in members if name == "translation"] if isinstance(members, tuple) else []
    if len(given) != 1 or not isinstance(given[0], str) or NOT_TEXT.search(given[0]) or "\ufffd" in given[0]:
        return Reply(reply, MALFORMED)
    fault = _fault_of(reference := clean(given[0]), sentence)
    return Reply(reply, fault) if fault else Reply(reference)


def _fault_of(reference: str, sentence: Sentence) -> str:
    source, letters = sentence.source, _letters(reference)
    if not reference or (_letters(source) and not letters) or _PLACEHOLDER.fullmatch(reference):
        return EMPTY
    # Bytes, since a character of Chinese says as much as several of English.
    size = len(source.encode())
    too_short = size >= _JUDGED_BYTES and len(reference.encode()) < _SHORTEST_SHARE * size
    if too_short or len(split_units(reference, sentence.lang)) > output_cap(len(sentence.words), sentence.lang):
        return WRONG_LENGTH
    copied = len(sentence.words) >= _COPIED_WORDS and letters == _letters(source)
    return UNTRANSLATED if copied or _in_source_language(reference, sentence) else ""


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _in_source_language(text: str, sentence: Sentence) -> bool:
    import py3langid

    scores = dict(py3langid.rank(text))
    if not {sentence.source_lang, sentence.lang} <= scores.keys():
        return False
    return scores[sentence.source_lang] - scores[sentence.lang] > _LANGUAGE_NATS
