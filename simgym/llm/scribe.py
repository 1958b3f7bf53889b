"""Dialogues as tokens. Training, rollouts and evaluation all build theirs here, and only ever by appending."""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from simgym.core.errors import SimgymError
from simgym.llm.dialogue import Ask, Dialogue

Tokens = tuple[int, ...]
_MARK = "SIMGYM0MARK"


class _Frame(NamedTuple):
    """What a chat template puts around the texts."""

    start: Tokens
    before_first_cue: Tokens
    stop: int
    before_cue: Tokens
    before_reply: Tokens


class Scribe:
    def __init__(self, tokenizer: Any) -> None:
        if tokenizer.eos_token_id is None:
            raise SimgymError("The language model's tokenizer has no end-of-text token.")
        self.tokenizer = tokenizer
        self.encode = lru_cache(maxsize=50_000)(self._encode)
        self.wait = self.encode("\n")[-1]
        """In running text, a line break stands for `<WAIT>`: no token has to be added to the model."""

    def decode(self, tokens: Any) -> str:
        return self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)

    def stop(self, ask: Ask) -> int:
        """The token that ends the reply."""
        if ask.dialogue.chat:
            return self._frame.stop
        return self.tokenizer.eos_token_id if ask.last else self.wait

    def cue(self, ask: Ask) -> None:
        """Add all that comes before the reply."""
        dialogue = ask.dialogue
        if not dialogue.tokens:
            add(dialogue, self._start(dialogue))
            for at, (cue, reply) in enumerate(dialogue.turns):
                stop = self._frame.stop if dialogue.chat else self.wait
                add(dialogue, (*self._cue(dialogue, cue, first=not at), *self.encode(reply), stop))
        add(dialogue, (*self._cue(dialogue, ask.cue, first=not dialogue.turns), *self.encode(ask.opening)))

    def dictate(self, ask: Ask, head: str, text: str, *, stops: bool = True) -> None:
        """Add a cue with the reply that a model is to learn."""
        self.cue(ask)
        add(ask.dialogue, (*self.encode(head), *self.encode(text), *[self.stop(ask)] * stops), chosen=True)
        ask.dialogue.turns.append((ask.cue, ask.opening + head + text))

    def _encode(self, text: str) -> Tokens:
        """A source that spells out a special token stays plain text."""
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)) if text else ()

    def _start(self, dialogue: Dialogue) -> Tokens:
        if dialogue.chat:
            return (*self._frame.start, *self.encode(dialogue.instructions))
        begins = self.tokenizer.encode("a")[0] == self.tokenizer.bos_token_id
        return (*[self.tokenizer.bos_token_id] * begins, *self.encode(dialogue.instructions))

    def _cue(self, dialogue: Dialogue, cue: str, first: bool) -> Tokens:
        if not dialogue.chat:
            return self.encode(cue)
        frame = self._frame
        return (*(frame.before_first_cue if first else frame.before_cue), *self.encode(cue), *frame.before_reply)

    @cached_property
    def _frame(self) -> _Frame:
        """Taken from the template once. Applying it to each turn would not do: Qwen3's rewrites earlier replies."""
        messages = [{"role": role, "content": _MARK} for role in ("system", "user", "assistant", "user")]
        try:
            text = self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
            start, before_first_cue, _, between, before_reply = (
                tuple(self.tokenizer.encode(part.lstrip(" ") if at == 3 else part, add_special_tokens=False))
                for at, part in enumerate(text.split(_MARK))
            )
            return _Frame(start, before_first_cue, between[0], between[1:], before_reply)
        except Exception as error:
            raise SimgymError(
                "The language model has no chat template with a system message and several turns "
                f"({str(error).splitlines()[0][:120]}). Choose an instruction-tuned one."
            ) from error


def add(dialogue: Dialogue, tokens: Tokens, chosen: bool = False) -> None:
    dialogue.tokens += tokens
    dialogue.chosen += [chosen] * len(tokens)
