"""The observation of `simgym/SiMT-v0`: named numbers in [-1, 1], from a view and the translator's next word."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.core.text import CHARACTER_LANGUAGES, CLOSING_MARKS, SENTENCE_MARKS
from simgym.core.view import View
from simgym.translators.base import Guess
from simgym.translators.edits import Proposals, english

FEATURES: dict[str, str] = {
    "source_ended": "1 once the last word has been heard",
    "heard": "Words heard / 40",
    "words_ahead": "(Working words − words written for them) / 8; 1.7 characters count as a word",
    "segment_words": "Working words / 20",
    "segment_unwritten": "1 while nothing is written for the segment",
    "pending_words": "Pending words / 6",
    "pending_s": "Seconds since the oldest pending word ended / 3",
    "backlog_s": "Seconds of committed text still to be spoken / 2",
    "reads_in_a_row": "Words heard since the last commit / 5",
    "after_read": "1 if the last action was READ",
    "after_write": "1 if the last action was WRITE",
    "word_s": "Seconds between the last two words",
    "word_letters": "Length of the last working word / 10",
    "word_closes_clause": "1 if that word ends in a comma, colon or semicolon",
    "word_closes_sentence": "1 if it ends in a full stop, question mark or exclamation mark",
    "word_capital": "1 if it starts with a capital, and does not open the sentence",
    "word_leans_forward": "1 if it is an article, preposition, conjunction or auxiliary (English sources only)",
    "pending_closes_clause": "1 if any pending word ends in punctuation",
    "has_word": "1 if the translator has a next word",
    "top_prob": "Probability of that word's first token",
    "second_prob": "Probability of the token's best rival",
    "entropy": "Entropy of the first token in nats / 4",
    "stop_prob": "Probability that the translation ends instead",
    "word_prob": "Probability of the whole word",
    "word_surprise": "−log(word_prob) / 4",
    "guess_is_last": "1 if the translation of the prefix ends after the word",
    "guess_letters": "Length of the word / 12",
    "guess_capital": "1 if it starts with a capital",
    "guess_after_mark": "1 if punctuation comes before it",
    "guess_repeats": "1 if the last 40 characters of the output already hold it",
    "attention_1": "Share of the attention on source words that lies on the last one",
    "attention_2": "The same for the word before it",
    "attention_3": "The same for the third word from the end",
    "attention_4": "The same for the fourth word from the end",
    "attention_on_words": "Share of all attention that lies on source words",
    "aligned_distance": "Working words after the most attended one / 5",
    "aligned_skip": "Pending words before the most attended one / 4; negative if that word is already covered",
    "guess_survived": "1 if the translator gave the same word without the last working word",
    "earlier_word_prob": "word_prob without the last working word",
    "earlier_has_word": "has_word without the last working word",
    "drop_words": "Length of the span proposed for DROP / 4",
    "drop_is_filler": "1 if that span is a filler",
    "drop_is_repetition": "1 if it is a repetition",
    "drop_is_repair": "1 if it is a repair or a false start",
    "pronoun_words": "Length of the span proposed for PRONOMINALIZATION / 4",
    "long_backlog": "log(1 + seconds of backlog) / 5",
    "written_share": "Characters written for the segment / characters of its source / 2",
    "word_class_open": "1 if the last working word is a content word (English sources only)",
    "word_modifies": "1 if it ends like an adjective or a participle (English sources only)",
    "word_plural": "1 if it is a plural, which tends to end its noun phrase (English sources only)",
    "aligned_peak": "Share of the attention on source words that lies on the most attended one",
    "aligned_class_open": "1 if that word is a content word (English sources only)",
    "phrase_closed": "1 if the first run of content words from that word on has ended (English sources only)",
    "phrase_words": "Length of that run / 4",
    "verb_ahead": "1 if an auxiliary or a common verb stands after that word (English sources only)",
    "guess_is_article": "1 if the translator's word is an article (German, French, Spanish and Italian targets)",
    "guess_copies": "1 if its first five letters open one of the last four working words",
    "guess_ends_last_word": "1 if it is attended to the last working word, and that word has no punctuation",
    "guess_doubt": "−log(1 − word_prob) / 6",
    "earlier_same_stem": "1 if, without the last working word, the translator's word began with the same four letters",
    "earlier_is_last": "guess_is_last without the last working word",
}
"""In the observation's order. Each is clipped to [-1, 1]."""

DIVERGENCE, LM_DIVERGENCE = "divergence", "lm_divergence"
"""The optional last features: the square root of PsFuture's divergence, under its `eos` suffix and its `lm` suffix.
Each costs two more decodings a step."""

_LEANING = frozenset(
    """a an the this these those my your our their its his her some any each every no of in on at to for with from by
    about into over between as than and or but because if when while that which who where how what is are was were be
    been am has have had do does did will would can could should may might must not very more most
    we i you they""".split()
)
_ARTICLES = frozenset(
    """der die das den dem des ein eine einen einem einer eines dieser diese dieses diesen diesem
    le la les un une du el los las una il lo gli uno""".split()
)
_MODIFIER_ENDINGS = ("al", "ive", "ic", "ous", "ful", "less", "ble", "ent", "ant", "ar", "ary", "ed", "ing", "est")
CHARACTERS_PER_WORD = 1.7


class _Shape(NamedTuple):
    letters: int
    closes_clause: bool
    closes_sentence: bool
    capital: bool
    leans: bool
    open_class: bool
    modifies: bool
    plural: bool
    verb: bool
    stem: str


def observe(
    views: Sequence[View], guesses: Sequence[Guess], earlier: Sequence[Guess], proposals: Sequence[Proposals]
) -> np.ndarray:
    """`earlier` holds the translator's guesses without the last working word."""
    rows = [_row(*parts) for parts in zip(views, guesses, earlier, proposals, strict=True)]
    return np.array(rows, np.float32).reshape(-1, len(FEATURES)).clip(-1.0, 1.0)


def feature_names(divergence: object) -> tuple[str, ...]:
    """The observation under an environment's `divergence` argument."""
    if divergence not in (False, True, "lm"):
        raise SimgymError(f"divergence must be False, True or 'lm', not {divergence!r}.")
    return (*FEATURES, *((DIVERGENCE, LM_DIVERGENCE) if divergence == "lm" else (DIVERGENCE,) if divergence else ()))


def words_ahead(view: View) -> float:
    """How far the working source is ahead of its translation, in words."""
    if view.lang in CHARACTER_LANGUAGES:
        return len(view.working) - len(view.segment_output) / CHARACTERS_PER_WORD
    return len(view.working) - len(view.segment_output.split())


def _row(view: View, guess: Guess, earlier: Guess, proposed: Proposals) -> tuple[float, ...]:
    working, pending, ends = view.working, view.pending, view.word_ends
    is_english = view.source_lang == "en"
    last = _shape(working[-1] if working else "", is_english)
    word = guess.text.lstrip(CLOSING_MARKS + " ")
    on_words = sum(guess.attention)
    last_four = (0.0, 0.0, 0.0, 0.0, *guess.attention[-4:])
    share = 1 / on_words if on_words else 0.0
    after_aligned = len(working) - 1 - guess.aligned if word else 0
    ahead = [_shape(other, is_english) for other in working[-1 - after_aligned :]] or [last]
    phrase_words, phrase_closed = _first_phrase(ahead)
    stem = word[:5].lower()
    drop, kind, pronoun = proposed.drop, proposed.drop_kind, proposed.pronoun
    return (
        view.source_ended,
        len(ends) / 40,
        words_ahead(view) / 8,
        len(working) / 20,
        not view.segment_output,
        len(pending) / 6,
        (view.now_s - ends[view.working_at[-len(pending)]]) / 3 if pending else 0.0,
        view.backlog_s / 2,
        view.reads_in_a_row / 5,
        view.last_action is Action.READ,
        view.last_action is Action.WRITE,
        ends[-1] - ends[-2] if len(ends) > 1 else 0.0,
        last.letters / 10,
        last.closes_clause,
        last.closes_sentence,
        last.capital and len(ends) > 1,
        last.leans,
        any(other[-1] in CLOSING_MARKS for other in pending),
        word != "",
        guess.top_prob,
        guess.second_prob,
        guess.entropy / 4,
        guess.stop_prob,
        guess.word_prob,
        -math.log(guess.word_prob + 1e-4) / 4,
        guess.is_last,
        len(word) / 12,
        word[:1].isupper(),
        word != guess.text.lstrip(),
        word != "" and word in view.output[-40:],
        last_four[-1] * share,
        last_four[-2] * share,
        last_four[-3] * share,
        last_four[-4] * share,
        on_words,
        after_aligned / 5,
        (len(pending) - 1 - after_aligned) / 4 if word else 0.0,
        word != "" and guess.text == earlier.text,
        earlier.word_prob,
        earlier.text != "",
        (drop[1] - drop[0]) / 4 if drop else 0.0,
        kind == "filler",
        kind == "repetition",
        kind in ("repair", "false_start"),
        (pronoun[1] - pronoun[0]) / 4 if pronoun else 0.0,
        math.log1p(view.backlog_s) / 5,
        len(view.segment_output) / (sum(map(len, working)) + len(working) + 1) / 2,
        last.open_class,
        last.modifies,
        last.plural,
        max(guess.attention, default=0.0) * share,
        ahead[0].open_class,
        phrase_closed,
        phrase_words / 4,
        any(other.verb for other in ahead[1:]),
        word.lower() in _ARTICLES,
        word != "" and any(_shape(other, is_english).stem == stem for other in working[-4:]),
        word != "" and not after_aligned and not (last.closes_clause or last.closes_sentence),
        -math.log(1.001 - guess.word_prob) / 6,
        word != "" and earlier.text.lstrip(CLOSING_MARKS + " ")[:4] == word[:4],
        earlier.is_last,
    )


def _first_phrase(words: Sequence[_Shape]) -> tuple[int, bool]:
    """The length of the first run of content words, and whether it has ended. Its last word decides a gender."""
    length = 0
    for word in words:
        if length and not word.open_class:
            return length, True
        length += word.open_class
        if word.closes_clause or word.closes_sentence:
            return length, True
    return length, False


@lru_cache(50_000)
def _shape(word: str, is_english: bool) -> _Shape:
    closes, closes_sentence = word.endswith(tuple(CLOSING_MARKS)), word.endswith(tuple(SENTENCE_MARKS))
    key = word.lower().strip(CLOSING_MARKS)
    open_class = is_english and key != "" and key not in english.FUNCTION_WORDS
    return _Shape(
        len(word),
        closes and not closes_sentence,
        closes_sentence,
        word[:1].isupper(),
        is_english and word.lower() in _LEANING,
        open_class,
        open_class and key.endswith(_MODIFIER_ENDINGS),
        open_class and english.is_plural(key),
        is_english and (key in english.AUXILIARIES or key in english.VERBS or english.is_third_person(key)),
        key[:5],
    )
