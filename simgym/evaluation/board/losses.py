"""Numbers, names and negations that a translation has lost, by rules.

An item counts only where both the source and the reference show it, so a reference that rewords it costs nothing.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from simgym.core.sentence import Sentence
from simgym.core.text import SENTENCE_MARKS
from simgym.core.trace import Trace
from simgym.translators.edits.faithfulness import NEGATION, protected

_TO_TWELVE, _TENS = [*range(13)], [*range(20, 100, 10)]
_NUMERALS = {
    "en": (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
        "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety first second third fifth "
        "ninth twelfth hundred thousand million billion",
        [*range(20), *_TENS, 1, 2, 3, 5, 9, 12, 100, 1000, 10**6, 10**9],
    ),
    "de": (
        "null ein zwei drei vier fünf sech sieb acht neun zehn elf zwölf zwanzig dreißig vierzig fünfzig sechzig "
        "siebzig achtzig neunzig erste dritte hundert tausend million milliarde",
        [*_TO_TWELVE, *_TENS, 1, 3, 100, 1000, 10**6, 10**9],
    ),
    "zh": ("零 一 二 三 四 五 六 七 八 九 十 〇 两 百 千 万 亿", [*range(11), 0, 2, 100, 1000, 10**4, 10**8]),
}
_VALUES = {lang: dict(zip(words.split(), values, strict=True)) for lang, (words, values) in _NUMERALS.items()}
_NUMERAL = {lang: re.compile("|".join(sorted(values, key=len, reverse=True))) for lang, values in _VALUES.items()}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+")
_ALPHABETIC = re.compile(r"[^\W\d_\u3040-\u9fff\uac00-\ud7af]+")


class Loss(NamedTuple):
    lost: int
    of: int


def losses(traces: Sequence[Trace]) -> dict[str, list[Loss]]:
    """Each trace's counts, under `lost_numbers`, `lost_names` and `lost_negations`."""
    rules = {"lost_numbers": lost_numbers, "lost_names": lost_names, "lost_negations": lost_negations}
    return {key: [rule(trace.sentence, trace.translation) for trace in traces] for key, rule in rules.items()}


def lost_numbers(sentence: Sentence, translation: str) -> Loss:
    """The reference's numbers, if the source has any. In English, German and Chinese a word equals its digits."""
    if not _numbers(sentence.source, sentence.source_lang):
        return Loss(0, 0)
    wanted = _numbers(sentence.reference, sentence.lang)
    return Loss(len(wanted - _numbers(translation, sentence.lang)), len(wanted))


def lost_names(sentence: Sentence, translation: str) -> Loss:
    """Capitalised source words that the reference repeats. A sentence's first word needs a second capital."""
    repeated, names, opens = set(_words(sentence.reference)), set(), True
    for word in sentence.words:
        for part in _words(word):
            if len(part) > 1 and part in repeated and any(map(str.isupper, part[1:] if opens else part)):
                names.add(part.casefold())
            opens = False
        opens = word.rstrip("\"'”’)").endswith(tuple(SENTENCE_MARKS))
    said = {word.casefold() for word in _words(translation)}
    return Loss(sum(said.isdisjoint((name, name + "s", name.removesuffix("s"))) for name in names), len(names))


def lost_negations(sentence: Sentence, translation: str) -> Loss:
    """One for a sentence whose source and reference both negate. Any negation in the translation keeps it."""
    texts = (sentence.source, sentence.source_lang), (sentence.reference, sentence.lang)
    if not all(NEGATION in protected(*text) for text in texts):
        return Loss(0, 0)
    return Loss(int(NEGATION not in protected(translation, sentence.lang)), 1)


def _words(text: str) -> list[str]:
    return _ALPHABETIC.findall(unicodedata.normalize("NFKC", text))


def _numbers(text: str, lang: str) -> set[str]:
    return {_in_digits(number, lang) for number in protected(text, lang) - {NEGATION}}


def _in_digits(number: str, lang: str) -> str:
    if _GROUPED.fullmatch(number):
        return number.replace(".", "")
    if lang not in _VALUES or not (values := [_VALUES[lang][part] for part in _NUMERAL[lang].findall(number)]):
        return number
    least_factor = 10 if lang == "zh" else 100
    if lang == "zh" and max(values) < least_factor:
        return "".join(map(str, values))  # A year, read digit by digit.
    terms: list[int] = []
    for value in values:
        # A factor multiplies the smaller terms before it: (three hundred five) thousand.
        smaller = 0
        while value >= least_factor and terms and terms[-1] < value:
            smaller += terms.pop()
        terms.append((smaller or 1) * value)
    return str(sum(terms))
