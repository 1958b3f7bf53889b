"""The three ways in which an episode is put to a language model. In each, a reply is one move."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from simgym.core.actions import Action, Move, Span
from simgym.core.text import CHARACTER_LANGUAGES, join_source, split_source, split_units
from simgym.core.view import View
from simgym.llm.dialogue import Ask, Dialogue, Option
from simgym.llm.languages import language_name
from simgym.llm.thoughts import without_thoughts

END = "[END]"
"""In a chat, this follows the last word."""
GO_ON = "[GO ON]"
"""In a chat, the cue after a DROP, when there is no new word."""

_TOKENS_A_UNIT = 8
_DROP_WITHIN = 16
"""A local model can drop any stretch of this many latest pending words."""
_FENCE = re.compile(r"```\w*")
_CHAT_MOVE = re.compile(
    r"[^\w*`]*(?:[*`]*action[*`]*\s*[:=]?[*`]*\s+)?(?P<mark>[*`]*)"
    r"(?P<name>READ|WRITE|(?:SENTENCE[_ -])?CUT|DROP|PARTIAL[_ -]SUMMARI[ZS]ATION|PRONOUN|PRONOMINALI[ZS]ATION)"
    r"(?P<after>[\s*`]*)(?:(?::|：|→|->)(?P<text>.*)|[.>\]\"']*)",
    re.IGNORECASE | re.ASCII,
)

Turn = tuple[str, str]
"""A cue and its reply."""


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

    def ask(self, view: View, dialogue: Dialogue, told: int, actions: Collection[Action]) -> Ask | None:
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


@dataclass(eq=False)
class _Conversation(Dialogue):
    worked: Sequence[Turn] = ()
    """The turns that it starts with, which show the model how other sentences went."""
    told: int = 0
    state: tuple[str, int] = ("", 0)
    """The output and the segment's start when the last question was put."""


@dataclass(frozen=True)
class Chat(Dialect):
    """Each source word is a user's message, and each move the assistant's: `WRITE: Guten Tag`."""

    instructions: Callable[[View, Collection[Action]], str]
    worked: Callable[[View, Collection[Action]], Sequence[Turn]] | None = None
    repeats: bool = False
    """Each message holds all the words heard, not just the new one."""
    heads: ClassVar = {action: action.name + ":" * (action is not Action.READ) for action in Action}

    def dialogue(self, view: View, so_far: Dialogue | None, actions: Collection[Action]) -> Dialogue:
        dialogue = so_far if isinstance(so_far, _Conversation) else _Conversation()
        dialogue.instruct(self.instructions(view, actions))
        if self.worked and (worked := self.worked(view, actions)) != dialogue.worked:
            dialogue.turns[: len(dialogue.worked)] = worked
            dialogue.worked, dialogue.tokens, dialogue.chosen = worked, [], []
        state = view.output, view.segment_start
        if dialogue.told and dialogue.state == state and view.last_action is not Action.DROP:
            # A refused move acted as READ. Left standing, it would pass for words that have been said.
            dialogue.turns[-1] = dialogue.turns[-1][0], self.heads[Action.READ]
        dialogue.state = state
        return dialogue

    def ask(self, view: View, dialogue: Dialogue, told: int, actions: Collection[Action]) -> Ask | None:
        """None while only READ is allowed: the words then wait for the next message, which saves a request."""
        if isinstance(dialogue, _Conversation):
            if Action.WRITE not in actions:
                return None
            told, dialogue.told = dialogue.told, len(view.words)
        return super().ask(view, dialogue, told, actions)

    def cue(self, view: View, new_words: str) -> str:
        words = join_source(view.words, view.source_lang) if self.repeats and new_words else new_words
        return f"{words} {END}".lstrip() if view.source_ended else words or GO_ON

    def _split(self, reply: str, view: View) -> tuple[Action, str] | None:
        """An endpoint's model may think aloud, use Markdown or the paper's short names, or explain on later lines."""
        lines = (line.strip() for line in without_thoughts(reply).splitlines())
        return chat_move(next((line for line in lines if line and not _FENCE.fullmatch(line)), ""))


def chat_move(line: str) -> tuple[Action, str] | None:
    """The action that a line names, and its text."""
    if not (found := _CHAT_MOVE.fullmatch(line)):
        return None
    action = Action.of(re.sub("[ -]", "_", found["name"].upper()).replace("ISATION", "IZATION"))
    text = (found["text"] or "").replace(END, "").strip()
    # Markdown that opened before the name closes after it, or at the end of the line.
    if mark := found["mark"]:
        closed = mark in found["after"]
        text = text if closed else text.removeprefix(mark) if text.startswith(mark) else text.removesuffix(mark)
    return action, "" if action is Action.READ else text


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
