"""PsFuture (Zhao et al. 2024): write when a made-up continuation of the source would not change the next word."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveInt

from simgym.core.errors import SimgymError
from simgym.core.text import join_source
from simgym.envs.turns import Turns
from simgym.policies.adaptive import Adaptive
from simgym.translators.divergence import FIXED_SUFFIXES, divergences, optional_member

if TYPE_CHECKING:
    from simgym.translators.continuation import LanguageModel

_RANDOM_TOKENS, _FREQUENT_TOKENS = 4, 200
_DEFAULT_SUFFIX = "eos"
_INSTEAD = "Pass lm= with a causal language model that can be reached or with its folder, or choose another suffix."


@dataclass(frozen=True, kw_only=True)
class PsFuture(Adaptive):
    """Writes if the divergence is at most `threshold`. The suffix is your own `text`, or by name:

    - `eos`, `unk`, `ellipsis`, `interrupted`: the paper's fixed ones.
    - `random`: four of the translator's 200 most frequent tokens, drawn for each decision from `seed` and the view.
    - `lm`: the next `lm_tokens` tokens by the causal language model `lm`, a hub name or a folder, run on `device`.
    - `true`: the unread words. That is a bound, not a policy: it is not causal.
    """

    threshold: Annotated[float, Field(ge=0, le=1)] = 0.08
    first: PositiveInt = 2
    suffix: Literal["eos", "unk", "ellipsis", "interrupted", "random", "lm", "true"] | None = None
    text: str | None = None
    seed: int = 0
    lm: str | None = None
    lm_tokens: PositiveInt = 6
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.text is not None and (self.suffix is not None or not self.text.strip()):
            raise SimgymError("PsFuture takes one suffix: by name as suffix=NAME, or your own words as text=WORDS.")
        if self.lm is not None and self.suffix != "lm":
            raise SimgymError("PsFuture uses the language model that lm= names only with suffix=lm.")
        if self.suffix == "lm":
            from simgym.translators.continuation import DEFAULT_MODEL, LanguageModel

            # Now, so that a model that cannot load wastes no run, and its loading is no part of a timed move.
            self.__dict__["_model"] = LanguageModel(self.lm or DEFAULT_MODEL, self.lm_tokens, self.device, _INSTEAD)

    @property
    def causal(self) -> bool:
        return self.suffix != "true"

    @property
    def signature(self) -> str | None:
        """Only where the spec does not say all: it lacks the language model's revision."""
        return f"{self!r} {self._language_model.signature}" if self.suffix == "lm" else None

    def trusts(self, turns: Turns, rows: Sequence[int]) -> list[bool]:
        found = divergences(turns.translator, [turns.states[row] for row in rows], self.suffixes(turns, rows))
        return [value <= self.threshold for value in found]

    def suffixes(self, turns: Turns, rows: Sequence[int]) -> list[str]:
        """The pseudo-future of each of these rows."""
        views = [turns.views[row] for row in rows]
        if self.suffix == "true":
            unread = (turns.sentences[row].words[len(view.words) :] for row, view in zip(rows, views, strict=True))
            return [join_source(words, view.source_lang) for words, view in zip(unread, views, strict=True)]
        if self.suffix == "lm":
            return self._language_model.suffixes(views, turns.translator)
        if self.suffix == "random":
            tokens = optional_member(turns.translator, "frequent_tokens", "the random suffix")(_FREQUENT_TOKENS)
            draws = (random.Random(repr((self.seed, view.words, view.output))) for view in views)
            return ["".join(draw.choices(tokens, k=_RANDOM_TOKENS)).strip() for draw in draws]
        return [self.text or FIXED_SUFFIXES[self.suffix or _DEFAULT_SUFFIX]] * len(rows)

    @property
    def _language_model(self) -> "LanguageModel":
        return self.__dict__["_model"]
