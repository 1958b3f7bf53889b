"""A translator's state as a chat: the task, the working source as the user's message, the output as a reply begun."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from simgym.core.errors import SimgymError
from simgym.core.text import CLOSING_MARKS, join_source
from simgym.core.view import View
from simgym.llm.dialogue import Ask, Dialogue
from simgym.llm.languages import language_name
from simgym.llm.scribe import Scribe, Tokens
from simgym.translators.base import State

_STANDS_FOR = "\x1f"
"""Between a noun phrase and its pronoun, in one word of a state. It counts as white space, so no heard word has it."""

_ROLE = (
    "You are an interpreter. Reply with the translation only, on one line. The text may break off in mid-sentence: "
    "then stop where it stops."
)
BRIEFLY = "Say it in as few words as you can: merge what is said twice, and keep every fact, number and the tone."
UNFINISHED = "The speaker has not finished: more words will follow."


class Prompt(NamedTuple):
    tokens: list[int]
    source_at: int
    """The place of the source's first token."""
    word_of: Sequence[int]
    """For each token of the source, its word."""


def with_referents(source: tuple[str, ...], view: View) -> tuple[str, ...]:
    """The working source, with each pronoun that replaced a noun phrase carrying that phrase."""
    starts = (view.segment_start, *(at + 1 for at in view.working_at))
    return tuple(
        join_source(view.words[start : at + 1], view.source_lang).rstrip(CLOSING_MARKS) + _STANDS_FOR + word
        if at in view.replaced
        else word
        for word, start, at in zip(source, starts, view.working_at, strict=False)
    )


class Prompter:
    def __init__(self, scribe: Scribe, source_lang: str, lang: str, instructions: str = "") -> None:
        self._scribe, self._source_lang, self.lang = scribe, source_lang, lang
        self._target = language_name(lang)
        self._task = f"Translate from {language_name(source_lang)} into {self._target}."
        self._before, self._after = self._frame(f"{_ROLE} {instructions}".strip())
        self._source = lru_cache(maxsize=4096)(self._encode_source)

    def __call__(self, state: State, note: str = "") -> Prompt:
        """`note` is a further instruction."""
        parts = [word.rpartition(_STANDS_FOR) for word in state.source]
        pronouns = [
            f'Here "{word.rstrip(CLOSING_MARKS)}" stands for "{phrase}": use the {self._target} pronoun for that.'
            for phrase, _, word in parts
            if phrase
        ]
        opening = [*self._before, *self._scribe.encode(" ".join([self._task, *pronouns, note]).strip() + "\n")]
        source, word_of = self._source(tuple(word for _, _, word in parts))
        return Prompt([*opening, *source, *self._after, *self._scribe.encode(state.output)], len(opening), word_of)

    def _frame(self, instructions: str) -> tuple[list[int], list[int]]:
        """The tokens before and after the user's message: what two chats with different messages share."""
        one, other = Dialogue(instructions), Dialogue(instructions)
        self._scribe.cue(Ask(one, "a"))
        self._scribe.cue(Ask(other, "b"))
        at = next(at for at, pair in enumerate(zip(one.tokens, other.tokens, strict=False)) if pair[0] != pair[1])
        return one.tokens[:at], one.tokens[at + 1 :]

    def _encode_source(self, words: tuple[str, ...]) -> tuple[Tokens, list[int]]:
        """A token that straddles words counts for the last of them."""
        text = join_source(words, self._source_lang)
        ends, at = [], 0
        for word in words:
            at = text.index(word, at) + len(word)
            ends.append(at)
        encoded: Any = self._scribe.tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        if "offset_mapping" not in encoded:
            raise SimgymError("The language model's tokenizer cannot place its tokens in a text. Choose another model.")
        return tuple(encoded.input_ids), [bisect_left(ends, end) for _, end in encoded.offset_mapping]
