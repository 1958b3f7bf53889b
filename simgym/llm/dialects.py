"""The three ways in which an episode is put to a language model. In each, a reply is one move."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from simgym.core.actions import Action, Move, Span
from simgym.core.text import CHARACTER_LANGUAGES, join_source, split_source, split_units
from simgym.core.view import View
from simgym.llm.dialogue import Ask, Dialogue, Option
from simgym.llm.languages import language_name

END = "[END]"
"""In a chat, this follows the last word."""
GO_ON = "[GO ON]"
"""In a chat, the cue after a DROP, when there is no new word."""

_TOKENS_A_UNIT = 8
_DROP_WITHIN = 16
"""A local model can drop any stretch of this many latest pending words."""
_THOUGHT = re.compile(r"<think>.*?(</think>|$)", re.DOTALL)
_CHAT_MOVE = re.compile(
    r"[\W_]*(?:action[\W_]*)?"
    r"(READ|WRITE|(?:SENTENCE[_ ])?CUT|DROP|PARTIAL[_ ]SUMMARI[ZS]ATION|PRONOUN|PRONOMINALI[ZS]ATION)"
    r"(?:[*`]*\s*(?::|：|→|->)[*`]*(.*)|[\s*`.]*)",
    re.IGNORECASE | re.ASCII,
)


class Dialect:
    heads: ClassVar[Mapping[Action, str]]
    """What a reply starts with, for each action that it can express."""
    appends: ClassVar[bool] = True
    """Whether an episode is one growing row of tokens, as GRPO needs."""

    def dialogue(self, view: View, so_far: Dialogue | None, actions: Collection[Action]) -> Dialogue:
        raise NotImplementedError

    def cue(self, view: View, new_words: str) -> str:
        raise NotImplementedError

    def opening(self, view: View) -> str:
        return ""

    def ask(self, view: View, dialogue: Dialogue, told: int, actions: Collection[Action]) -> Ask:
        """The question for this turn. The model has been told the first `told` words."""
        return Ask(
            dialogue,
            self.cue(view, join_source(view.words[told:], view.source_lang)),
            tuple(self._option(action, view) for action in self.heads if action in actions and view.legal[action]),
            max_tokens=_TOKENS_A_UNIT * view.room,
            enough=lambda text: len(split_units(text, view.lang)) > view.room,
            opening=self.opening(view),
            last=view.source_ended,
        )

    def spell(self, move: Move, view: View) -> tuple[str, str]:
        """The head and the text of the reply that makes `move`."""
        if move.action is Action.DROP and move.span:
            start, end = move.span
            words = [word for word, at in zip(view.working, view.working_at, strict=True) if start <= at < end]
            return self.heads[move.action], " " + join_source(words, view.source_lang)
        text = move.text.strip()
        spaced = text and (view.lang not in CHARACTER_LANGUAGES or self.heads[move.action].endswith(":"))
        return self.heads[move.action], " " + text if spaced else text

    def move(self, reply: str, view: View) -> Move | None:
        """None if the reply names no move."""
        if (read := self._split(reply, view)) is None:
            return None
        action, text = read[0], read[1].strip()
        if action is Action.DROP:
            span = _span_of(text, view) if text else None
            return None if text and span is None else Move(action, span=span)
        # Two Latin words in Chinese text would else run together.
        if view.lang in CHARACTER_LANGUAGES and re.fullmatch(r"[A-Za-z]{2}", view.output[-1:] + text[:1]):
            text = " " + text
        return Move(action, text, final=view.source_ended and action is not Action.READ)

    def _split(self, reply: str, view: View) -> tuple[Action, str] | None:
        for action, head in self.heads.items():
            if head and reply.startswith(head):
                return action, reply[len(head) :]
        return Action.WRITE if reply.strip() or view.source_ended else Action.READ, reply

    def _option(self, action: Action, view: View) -> Option:
        head = self.heads[action]
        if action is Action.READ:
            return Option(head)
        if action is Action.DROP:
            words = view.pending[-_DROP_WITHIN:]
            spans = (words[start:end] for end in range(len(words) + 1) for start in range(end))
            return Option(head, choices=tuple(" " + join_source(span, view.source_lang) for span in spans))
        may_be_empty = action is Action.SENTENCE_CUT or (action is Action.WRITE and view.source_ended and view.output)
        return Option(head, "optional" if may_be_empty else "required")


@dataclass(frozen=True)
class Chat(Dialect):
    """Each source word is a user's message, and each move the assistant's: `WRITE: Guten Tag`."""

    instructions: Callable[[View, Collection[Action]], str]
    heads: ClassVar = {action: action.name + ":" * (action is not Action.READ) for action in Action}

    def dialogue(self, view: View, so_far: Dialogue | None, actions: Collection[Action]) -> Dialogue:
        dialogue = so_far or Dialogue()
        dialogue.instruct(self.instructions(view, actions))
        return dialogue

    def cue(self, view: View, new_words: str) -> str:
        return f"{new_words} {END}".lstrip() if view.source_ended else new_words or GO_ON

    def _split(self, reply: str, view: View) -> tuple[Action, str] | None:
        """An endpoint's model may think aloud, use Markdown or the paper's short names, or explain on later lines."""
        lines = [line for line in _THOUGHT.sub("", reply).splitlines() if line.strip() and not line.startswith("```")]
        if not lines or not (found := _CHAT_MOVE.fullmatch(lines[0].strip())):
            return None
        name = found[1].upper().replace(" ", "_").replace("ISATION", "IZATION")
        text = (found[2] or "").replace(END, "")
        if name == "READ":
            return Action.READ, ""
        return Action.of(name), text


class Stream(Dialect):
    """Source and target take turns in running text, with three tokens a word besides their own:

    English to German
     I | Ich
     have |
     won. || habe gewonnen.
    """

    heads: ClassVar = {
        Action.READ: "",
        Action.WRITE: "",
        Action.SENTENCE_CUT: "<CUT>",
        Action.DROP: "<DROP>",
        Action.PARTIAL_SUMMARIZATION: "<SUMMARY>",
        Action.PRONOMINALIZATION: "<PRONOUN>",
    }

    def dialogue(self, view: View, so_far: Dialogue | None, actions: Collection[Action]) -> Dialogue:
        return so_far or Dialogue(f"{language_name(view.source_lang)} to {language_name(view.lang)}\n", chat=False)

    def cue(self, view: View, new_words: str) -> str:
        return f" {new_words}".rstrip() + (" ||" if view.source_ended else " |")


class Prefix(Dialect):
    """TransLLaMA's (Koshkin et al. 2024): a new prompt for each source prefix, with the output so far filled in."""

    heads: ClassVar = {Action.READ: "", Action.WRITE: ""}
    appends = False

    def dialogue(self, view: View, so_far: Dialogue | None, actions: Collection[Action]) -> Dialogue:
        source, target = language_name(view.source_lang), language_name(view.lang)
        task = f"Interpret {source} into {target}. End the line to wait for more {source}."
        return Dialogue(f"{task}\n{source}:", chat=False)

    def cue(self, view: View, new_words: str) -> str:
        return f" {join_source(view.words, view.source_lang)}\n{language_name(view.lang)}:"

    def opening(self, view: View) -> str:
        return self.spell(Move(Action.WRITE, view.output), view)[1]


LAYOUTS: Mapping[str, Dialect] = {"prefix": Prefix(), "stream": Stream()}
"""Those that a model learns by SFT."""


def _span_of(text: str, view: View) -> Span | None:
    """Where these words last stand among the pending ones: as they are, or else without case and punctuation."""
    pending = view.pending
    places = view.working_at[len(view.working_at) - len(pending) :]
    for plain in (lambda words: "".join(words), lambda words: re.sub(r"\W", "", "".join(words).casefold())):
        wanted = plain(split_source(text, view.source_lang))
        for end in range(len(pending), 0, -1):
            for start in range(end - 1, -1, -1):
                if wanted and plain(pending[start:end]) == wanted:
                    return places[start], places[end - 1] + 1
    return None
