"""What a language model is asked, on either backend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol


class Option(NamedTuple):
    """One shape that a reply may take: its head, then a line of text, one of some choices, or nothing."""

    head: str
    text: Literal["none", "optional", "required"] = "none"
    choices: tuple[str, ...] = ()


@dataclass(eq=False)
class Dialogue:
    """An exchange so far. A backend adds each cue and its reply."""

    instructions: str = ""
    chat: bool = True
    """False: running text with no chat template, which only a local model can continue."""
    turns: list[tuple[str, str]] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    """All that a local model has read and written."""
    chosen: list[bool] = field(default_factory=list)
    """Per token, whether it was the model's choice. Only those are trained."""

    def instruct(self, instructions: str) -> None:
        """Change the instructions and keep the turns. A local model then reads all of it again."""
        if instructions != self.instructions:
            self.instructions, self.tokens, self.chosen = instructions, [], []


@dataclass(frozen=True)
class Ask:
    dialogue: Dialogue
    cue: str
    options: tuple[Option, ...] = ()
    """A local model's reply takes one of these shapes. An endpoint's may not. With none, it is any text."""
    max_tokens: int = 512
    """Of the reply's free text."""
    enough: Callable[[str], bool] | None = None
    """A local model stops as soon as this is true of the free text."""
    opening: str = ""
    """For a local model: the start of the reply, already written. It is not returned."""
    last: bool = True
    """No further cue follows in this dialogue."""


class Backend(Protocol):
    signature: str
    """Model, revision, precision and decoding."""
    batch_size: int
    """How many dialogues it serves best at once."""

    def reply(self, asks: Sequence[Ask]) -> list[str]:
        """The reply to each ask, which is also added to its dialogue's turns."""
