"""From a bare action to a move: what the translator is asked for each action, and what becomes of its answer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from sacrebleu.metrics import CHRF

from simgym.core.actions import Action, Move
from simgym.core.text import CHARACTER_LANGUAGES, CLOSING_MARKS, SENTENCE_MARKS
from simgym.core.view import View
from simgym.translators.base import NO_GUESS, Guess, State, Translator
from simgym.translators.edits import condense, protected

T = TypeVar("T")

_CLOSERS = "\"'”“’»«)]）」"
_SHORTEST_SHARE = 0.4  # A rendering under this share of the plain one's length has lost content.
_CHANGE_COST = 0.5  # A rendering that keeps none of the plain one's wording must be this much shorter to be worth it.
_CHRF = CHRF()


def state_of(view: View, translator: object = None) -> State:
    """The translator's state. A segment whose first word follows a cut or a drop gets its capital.

    A translator with `refer(source, view)` may note in the source what each pronoun has replaced.
    """
    source = view.working
    if source and view.working_at[0] and view.segment_opens_sentence and source[0].islower():
        source = (source[0].capitalize(), *source[1:])
    if view.replaced and (refer := getattr(translator, "refer", None)):
        source = refer(source, view)
    return State(source, view.segment_output)


def guess(translator: Translator, states: Sequence[State]) -> list[Guess]:
    return _ask(translator.next_words, states, NO_GUESS)


def write_word(view: View, guessed: Guess) -> Move:
    return Move(Action.WRITE, guessed.text, covered=max(view.covered, view.working_at[guessed.aligned] + 1))


def write_rest(translator: Translator, views: Sequence[View]) -> list[Move]:
    """The final WRITE."""
    texts = _ask(translator.complete, [state_of(view, translator) for view in views], "")
    return [
        Move(Action.WRITE, text if view.working else _full_stop(view, ""), covered=len(view.words), final=True)
        for view, text in zip(views, texts, strict=True)
    ]


def cut(translator: Translator, views: Sequence[View]) -> list[Move]:
    """Translate each segment to its end, as a sentence of its own."""
    states = []
    for view in views:
        (*start, last), output = state_of(view, translator)
        if not _ends_with(last, SENTENCE_MARKS):
            last = last.rstrip(CLOSING_MARKS) + _stop_mark(view.source_lang)
        states.append(State((*start, last), output))
    return [
        Move(Action.SENTENCE_CUT, _full_stop(view, text), covered=len(view.words))
        for view, text in zip(views, translator.complete(states), strict=True)
    ]


def summarise(translator: Translator, views: Sequence[View]) -> list[Move]:
    """Commit the faithful rendering of each segment's rest that saves most for what it changes, or the plain one."""
    states = [state_of(view, translator) for view in views]
    condensed = [
        State(condense(state.source, view.source_lang, len(view.working) - len(view.pending)), state.output)
        for view, state in zip(views, states, strict=True)
    ]
    moves = []
    found: list[tuple[str, ...]] = _ask(translator.shorten, condensed, ())
    for view, plain, renderings in zip(views, translator.complete(states), found, strict=True):
        needed = protected(plain, view.lang)
        shorter = [
            text
            for text in renderings
            if _SHORTEST_SHARE * _length(plain) <= _length(text) < _length(plain)
            and protected(text, view.lang) == needed
            and _worth(text, plain) > 0
        ]
        text = max(shorter, key=partial(_worth, plain=plain), default=plain)
        if not view.source_ended and _ends_with(view.working[-1], SENTENCE_MARKS):
            text = _full_stop(view, text)
        elif not view.source_ended:
            # The sentence goes on. Only the source's own comma may stand at the join.
            comma = "，" if view.lang in CHARACTER_LANGUAGES else ","
            text = text.rstrip(CLOSING_MARKS + " ")
            text += comma if text and _ends_with(view.working[-1], CLOSING_MARKS) else ""
        moves.append(Move(Action.PARTIAL_SUMMARIZATION, text, covered=len(view.words), note="" if shorter else "plain"))
    return moves


def _ask(method: Callable[[Sequence[State]], list[T]], states: Sequence[State], for_empty: T) -> list[T]:
    """Edits can leave a source empty, and a model would make something up for it."""
    asked = [state for state in states if state.source]
    if len(asked) == len(states):
        return method(asked) if asked else []
    answers = iter(method(asked) if asked else ())
    return [next(answers) if state.source else for_empty for state in states]


def _worth(text: str, plain: str) -> float:
    """The share of the length that `text` saves, less a cost for rewording: other words are mostly worse ones."""
    changed = 1 - _CHRF.sentence_score(text, [plain]).score / 100
    return 1 - _length(text) / _length(plain) - _CHANGE_COST * changed


def _length(text: str) -> int:
    return sum(map(str.isalnum, text))


def _ends_with(text: str, marks: str) -> bool:
    return text.rstrip(_CLOSERS).endswith(tuple(marks))


def _stop_mark(lang: str) -> str:
    return "。" if lang in CHARACTER_LANGUAGES else "."


def _full_stop(view: View, text: str) -> str:
    """`text`, so that the output ends as a sentence does."""
    if _ends_with(text, SENTENCE_MARKS):
        return text
    text = text.rstrip(CLOSING_MARKS + " ")
    if not text and (not view.output or _ends_with(view.output, CLOSING_MARKS)):
        return ""
    return text + _stop_mark(view.lang)
