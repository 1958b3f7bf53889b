"""Which English noun phrase PRONOMINALIZATION would replace, and with what."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from simgym.core.actions import Span
from simgym.translators.edits import english
from simgym.translators.edits.noun_phrases import NounPhrase, is_verb, noun_phrases
from simgym.translators.edits.speech import is_hesitation
from simgym.translators.edits.tokens import Token, token

_SENTENCES_BACK = 2
"""Further back, a listener no longer has the phrase in mind."""
_FORMS = {  # Subject, object, possessive.
    "it": ("it", "it", "its"),
    "they": ("they", "them", "their"),
    "he": ("he", "him", "his"),
    "she": ("she", "her", "her"),
}
_RESTRICTS = frozenset({"of", "that", "which", "who", "whose", "where", "when", "i", "we", "you", "they", "itself"})
_ALSO_OPEN_CLAUSES = frozenset({"after", "before", "since", "until", "as", "than", "like"})


class Pronoun(NamedTuple):
    span: Span
    replacement: str


@lru_cache(maxsize=1 << 15)
def find_pronouns(
    context: tuple[str, ...], earlier: tuple[str, ...], working: tuple[str, ...], working_at: tuple[int, ...]
) -> tuple[Pronoun, ...]:
    """The phrases of `working` that a pronoun could replace, newest first. `earlier` is the sentence before it."""
    before = [token(word) for word in earlier if not is_hesitation(word, "en")]
    kept = [(token(word), at) for word, at in zip(working, working_at, strict=True) if not is_hesitation(word, "en")]
    tokens = before + [word for word, _ in kept]
    phrases = noun_phrases(tokens)
    sentences = [_phrases_of(sentence) for sentence in context[-_SENTENCES_BACK:]]
    found = []
    for number, phrase in enumerate(phrases):
        if phrase.start < len(before) or not _is_definite(phrase, tokens):
            continue
        if number and _starts_again(phrases[number - 1], phrase, tokens):
            continue
        if not _stands_alone(phrase, tokens) or not _has_one_referent(phrase, [*sentences, phrases[:number]]):
            continue
        if pronoun := _pronoun(phrase, tokens):
            span = kept[phrase.start - len(before)][1], kept[phrase.end - 1 - len(before)][1] + 1
            found.append(Pronoun(span, pronoun))
    return tuple(reversed(found))


@lru_cache(maxsize=1 << 12)
def _phrases_of(sentence: str) -> list[NounPhrase]:
    return noun_phrases([token(word) for word in sentence.split() if not is_hesitation(word, "en")])


def _starts_again(before: NounPhrase, phrase: NounPhrase, tokens: Sequence[Token]) -> bool:
    """A repetition such as "the result was, the result", which is for DROP."""
    between = tokens[before.end : phrase.start]
    return before.keys == phrase.keys and all(word.key in english.AUXILIARIES for word in between)


def _is_definite(phrase: NounPhrase, tokens: Sequence[Token]) -> bool:
    """Whether the phrase points back to something: "the model", "lexical borrowing", "BERT", but not "a model"."""
    head = phrase.keys[-1]
    if head in english.NO_REFERENT or head in english.NUMBER_WORDS or not head[0:1].isalpha():
        return False
    if phrase.determiner:
        return phrase.determiner in english.DEFINITE and phrase.determiner != "that"
    # A plain capital may mark a person, whose pronoun is unknown. Capitals inside a word mark a thing.
    words = tokens[phrase.start : phrase.end]
    if any(letter.isupper() for letter in words[-1].text[1:]):
        return True
    return len(words) > 1 and not words[-1].text[0].isupper() and phrase.keys[0] not in english.NUMBER_WORDS


def _stands_alone(phrase: NounPhrase, tokens: Sequence[Token]) -> bool:
    """Whether the heard words show a whole phrase, in a place where a pronoun can stand."""
    last = tokens[phrase.end - 1]
    if phrase.after in english.DETERMINERS - {"that"} or phrase.after.endswith("'s") or tokens[phrase.start].opening:
        return False
    if phrase.possessive:
        return not last.pauses
    if phrase.after in english.COPULAS or phrase.after in ("called", "named", "as", "or") or last.broken_off:
        return False
    if last.pauses:
        return not phrase.is_subject
    if last.closing:
        return False
    if phrase.end == len(tokens):
        return False  # Nothing shows yet whether it goes on, as "question generation" does before "model".
    following = tokens[phrase.end]
    if following.key in _RESTRICTS or following.opening:
        return False
    if phrase.is_subject:
        return is_verb(following.key) or english.is_adverb(following.key) or _is_plural_verb(phrase, following.key)
    return following.key in english.FUNCTION_WORDS or english.is_adverb(following.key)


def _is_plural_verb(phrase: NounPhrase, key: str) -> bool:
    return phrase.plural and key not in english.FUNCTION_WORDS and not key.endswith(("ing", "s"))


def _has_one_referent(phrase: NounPhrase, sentences: Sequence[Sequence[NounPhrase]]) -> bool:
    """Whether the phrase was mentioned, and nothing else of its number is as likely to be meant by a pronoun."""
    between: list[NounPhrase] = []
    for sentence in reversed(sentences):
        for number in range(len(sentence) - 1, -1, -1):
            other = sentence[number]
            if _is_mention(other, phrase):
                return not _has_rival(other, sentence[:number], between)
            between.append(other)
    return False


def _is_mention(other: NounPhrase, phrase: NounPhrase) -> bool:
    if other.determiner in ("no", "each", "every", "any"):
        return False
    if not phrase.determiner:
        return other.keys == phrase.keys
    return other.keys[-len(phrase.keys) :] == phrase.keys


def _has_rival(mention: NounPhrase, before: Sequence[NounPhrase], between: Sequence[NounPhrase]) -> bool:
    def competes(other: NounPhrase) -> bool:
        return other.plural == mention.plural and other.keys[-1] not in english.NO_REFERENT

    later = [other for other in between if competes(other)]
    if any(other.is_subject and other.determiner for other in later):
        return True
    if later and later[-1].start == mention.end + 1 and later[-1].after in english.COORDINATORS:
        return True
    if mention.is_subject:
        return False  # A listener takes a pronoun for the last subject, whatever objects came since.
    if any(other.keys[-1] == mention.keys[-1] for other in later):
        return True
    if any(other.determiner and other.after not in english.PREPOSITIONS for other in later):
        return True
    if before and competes(before[-1]) and mention.after in english.COORDINATORS:
        return True
    subject = next((other for other in reversed(before) if other.is_subject and other.determiner), None)
    return subject is not None and competes(subject) and mention.after not in english.COPULAS


def _pronoun(phrase: NounPhrase, tokens: Sequence[Token]) -> str:
    head = phrase.keys[-1]
    if not phrase.plural and head in english.PERSONS:
        return ""
    person = "they" if phrase.plural else "he" if head in english.MEN else "she" if head in english.WOMEN else "it"
    subject, as_object, possessive = _FORMS[person]
    last = tokens[phrase.end - 1]
    following = tokens[phrase.end].key if phrase.end < len(tokens) and not last.pauses else ""
    if phrase.possessive:
        pronoun = possessive
    elif phrase.is_subject:
        pronoun = subject
    elif _clause_has(subject, tokens, phrase.start):
        return ""  # "it feeds it" would name two things by one word.
    elif last.pauses or subject == as_object or phrase.after in english.PREPOSITIONS - _ALSO_OPEN_CLAUSES:
        pronoun = as_object
    elif not following or phrase.after in english.MODALS:
        return ""  # "we think the models" may go on with "are": the case is not known yet.
    else:
        pronoun = subject if following in english.AUXILIARIES else as_object
    opens_sentence = phrase.start == 0 or tokens[phrase.start - 1].ends_sentence
    if opens_sentence and tokens[phrase.start].text[0].isupper():
        pronoun = pronoun.capitalize()
    return pronoun if phrase.possessive else pronoun + last.closing


def _clause_has(pronoun: str, tokens: Sequence[Token], end: int) -> bool:
    for word in reversed(tokens[:end]):
        if word.pauses or word.key in english.CLAUSE_OPENERS:
            return False
        if word.key == pronoun:
            return True
    return False
