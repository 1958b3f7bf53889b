"""A reply in the making: which tokens may come next, so that it keeps to one of its options."""

from simgym.llm.dialogue import Ask, Option
from simgym.llm.scribe import Scribe, Tokens, add

_ANY_TEXT = (Option("", "optional"),)


class Reply:
    """`fixed` holds the tokens that may come next, besides any token of free text if `free`."""

    def __init__(self, ask: Ask, scribe: Scribe) -> None:
        self.ask, self._scribe, self.stop = ask, scribe, scribe.stop(ask)
        self.done = self.free = False
        self.fixed: set[int] = set()
        self._written: list[int] = []
        self._free_text: list[int] = []
        self._paths: list[tuple[Tokens, Option]] = [(scribe.encode(one.head), one) for one in ask.options or _ANY_TEXT]
        scribe.cue(ask)
        self._look_ahead()

    @property
    def text(self) -> str:
        return self._scribe.decode(self._written)

    def take(self, token: int, chosen: bool = True) -> None:
        add(self.ask.dialogue, (token,), chosen)
        if token == self.stop:
            self.done = True
            self.ask.dialogue.turns.append((self.ask.cue, self.ask.opening + self.text))
            return
        self._written.append(token)
        if token in self.fixed:
            self._paths = [(rest[1:], option) for rest, option in self._paths if rest[:1] == (token,)]
        else:
            self._paths = [(rest, option) for rest, option in self._paths if not rest and option.text != "none"]
            self._free_text.append(token)
        self._look_ahead()

    def _look_ahead(self) -> None:
        """A token that has no rival is taken at once, and the model is not asked."""
        paths: list[tuple[Tokens, Option]] = []
        for rest, option in self._paths:
            if option.choices and not rest:
                paths += [(self._scribe.encode(choice), Option("")) for choice in option.choices]
            else:
                paths.append((rest, option))
        self._paths = paths
        reached = {option.text for rest, option in paths if not rest}
        text = self._scribe.decode(self._free_text) if self._free_text else ""
        self.fixed = {rest[0] for rest, _ in paths if rest}
        self.free = bool(reached - {"none"})
        if reached - {"required"} or text.strip():
            self.fixed.add(self.stop)
        if len(self._free_text) >= self.ask.max_tokens or (text and self.ask.enough and self.ask.enough(text)):
            self.fixed, self.free = {self.stop}, False
        if not self.free and len(self.fixed) == 1:
            self.take(next(iter(self.fixed)), chosen=False)
