"""Instruction-tuned causal language models, such as Qwen3, as translators."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import PositiveInt
from transformers import AutoConfig

from simgym.core.errors import SimgymError
from simgym.llm.scribe import Scribe
from simgym.llm.watching import Head, WatchedDecoder
from simgym.llm.weights import Precision, load_llm
from simgym.runtime.memo import Memo
from simgym.runtime.models import loading
from simgym.translators.base import Guess, State
from simgym.translators.causal_heads import Heads, find_heads
from simgym.translators.causal_prompt import BRIEFLY, Prompter, with_referents
from simgym.translators.causal_search import CausalSearch

DECODING_VERSION = 1
"""Part of the signature and of the cache's keys. Raise it with any change that can alter an answer or a prompt."""
_TRUSTED_ACCURACY = 0.7  # At 0.53, SmolLM2-135M aligns real text no better than the place in the sentence does.
_INSTEAD = "Pass --translator with a T5, Marian or causal language model that can be reached or with its folder."

_log = logging.getLogger("simgym")


def is_causal_lm(name: str) -> bool:
    with loading(name, "translator", _INSTEAD):
        config = AutoConfig.from_pretrained(name)
    generates = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
    return not config.is_encoder_decoder and any(kind.endswith(generates) for kind in config.architectures or ())


class CausalTranslator:
    """Is asked in a chat to translate, continues committed output greedily, and remembers every state.

    - `precision`: `auto` is bf16 on a CUDA device that has it, and else fp32.
    - `batch_size`: how many states are decoded at once.
    - `instructions`: added to the prompt, for a domain or a register.
    - `heads`: those whose attention stands for word alignment, as `layer.head+layer.head`, in place of a search.
    """

    refer = staticmethod(with_referents)

    def __init__(
        self,
        model: str,
        *,
        lang: str,
        source_lang: str = "en",
        device: str = "auto",
        cache: bool = True,
        precision: Precision = "auto",
        batch_size: PositiveInt | None = None,
        instructions: str = "",
        heads: str = "",
    ) -> None:
        place: dict[str, Any] = {"lang": lang, "source_lang": source_lang, "device": device, "cache": cache}
        self._rebuild = partial(
            type(self), model, **place, precision=precision, batch_size=batch_size, instructions=instructions
        )
        weights = load_llm(model, precision, device)
        self.scribe = scribe = Scribe(weights.tokenizer)
        prompter = Prompter(scribe, source_lang, lang, instructions)
        rows = batch_size or (16 if weights.model.device.type == "cpu" else 64)
        self.decoder = WatchedDecoder(weights.model, 2 * rows)
        self.cache = cache
        loaded = f"{weights.name}:{weights.precision},decoding={DECODING_VERSION}"

        def search_heads(keys: Sequence[tuple[Head, ...]]) -> list[Heads]:
            return [find_heads(self.decoder, scribe, key) for key in keys]

        given = _parse_heads(heads, weights.model.config.get_text_config())
        [self.heads] = Memo(f"{loaded}|heads", search_heads, restore=Heads._make, persistent=cache)([given])
        if self.heads.accuracy < _TRUSTED_ACCURACY:
            _log.warning(
                "simgym: warning: the attention of the translator '%s' finds the source of only %.0f%% of some simple "
                "words. Do not trust AlignAtt, the attention features, or which words count as pending.",
                model,
                100 * self.heads.accuracy,
            )
        heads = "+".join(f"{layer}.{head}" for layer, head in self.heads.chosen)
        self._rebuild = partial(self._rebuild, heads=heads)
        self.signature = f"{loaded},heads={heads}" + (f",instructions={instructions}" if instructions else "")
        search = CausalSearch(self.decoder, scribe, prompter, self.heads.chosen)

        def memo(name: str, compute: Callable[..., Any], restore: Callable[[Any], Any]) -> Memo[Any, Any]:
            return Memo(f"{self.signature}|{source_lang}-{lang}|{name}", compute, restore=restore, persistent=cache)

        self.memo = memo("next_words", search.next_words, Guess._make)
        self._rests = memo("complete", search.complete, str)
        self._summaries = memo("shorten", partial(search.complete, note=BRIEFLY), str)
        self._distances = memo("divergences", search.divergences, float)

    def next_words(self, states: Sequence[State]) -> list[Guess]:
        return self.memo(states)

    def complete(self, states: Sequence[State]) -> list[str]:
        return self._rests(states)

    def shorten(self, states: Sequence[State]) -> list[tuple[str, ...]]:
        """One rendering each, by instruction."""
        return [(text,) if text else () for text in self._summaries(states)]

    def divergences(self, states: Sequence[State], suffixes: Sequence[str]) -> list[float]:
        return self._distances(list(zip(states, suffixes, strict=True)))

    def __deepcopy__(self, memo: dict[int, Any]) -> "CausalTranslator":
        return self  # Gymnasium deep-copies an environment's arguments.

    def __reduce__(self) -> tuple[Any, ...]:
        return self._rebuild, ()


def _parse_heads(heads: str, config: Any) -> tuple[Head, ...]:
    layers, each = config.num_hidden_layers, config.num_attention_heads
    parsed = set()
    for name in heads.split("+") if heads else ():
        if not (found := re.fullmatch(r"(\d+)\.(\d+)", name)) or int(found[1]) >= layers or int(found[2]) >= each:
            raise SimgymError(
                f"The translator has no head '{name}'. Give heads as layer.head, from 0.0 to {layers - 1}.{each - 1}, "
                "joined by +."
            )
        parsed.add((int(found[1]), int(found[2])))
    return tuple(sorted(parsed))
