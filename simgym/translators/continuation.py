"""A causal language model's guess at the words to come: PsFuture's adaptive suffix."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from weakref import WeakValueDictionary

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from simgym.core.text import CHARACTER_LANGUAGES, SENTENCE_MARKS, join_source
from simgym.core.view import View
from simgym.runtime.devices import resolve_device
from simgym.runtime.memo import Memo
from simgym.runtime.models import load_weights, loading, model_id

Prefix = tuple[tuple[str, ...], str]
"""The words heard, and their language."""

DEFAULT_MODEL, DEFAULT_TOKENS = "distilbert/distilgpt2", 6
"""Those of the feature `lm_divergence`, so stored policies depend on them."""
_WITHOUT = "The feature lm_divergence needs it. Use a policy or an environment without that feature."
_BATCH_ROWS = 64
_CONTEXT_TOKENS = 128
_SENTENCE_END = re.compile(rf"(?<=[{SENTENCE_MARKS}])\s|\n")


class _Weights:
    def __init__(self, name: str, device: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left", truncation_side="left")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.model = load_weights(AutoModelForCausalLM, name, dtype=torch.float32).to(device)
        self.id = model_id(name)

    @cached_property
    def not_word_starts(self) -> list[int]:
        """A heard word is whole, with its punctuation, so a continuation begins with a new one."""
        return [token for name, token in self.tokenizer.get_vocab().items() if not name.startswith(("Ġ", "▁"))]


_IN_USE: WeakValueDictionary[tuple[str, str], _Weights] = WeakValueDictionary()
"""The policies of a sweep share one copy of the weights, but not their answers: a timed run starts with none."""


class LanguageModel:
    """Continues a prefix greedily for `tokens` tokens, or to the end of its sentence, and remembers each answer."""

    def __init__(
        self, name: str = DEFAULT_MODEL, tokens: int = DEFAULT_TOKENS, device: str = "auto", instead: str = _WITHOUT
    ) -> None:
        """`instead` is the advice to give if the model cannot load."""
        self._tokens, self._device = tokens, resolve_device(device)
        with loading(name, "language model", instead):
            self._weights = _IN_USE.get((name, self._device)) or _Weights(name, self._device)
        _IN_USE[name, self._device] = self._weights
        self.signature = f"{self._weights.id}:tokens={tokens},device={self._device.partition(':')[0]}"
        self._memos: dict[bool, Memo[Prefix, str]] = {}

    def continue_each(self, prefixes: Sequence[Prefix], *, cache: bool = True) -> list[str]:
        """With `cache`, answers are kept on disk too."""
        if cache not in self._memos:
            self._memos[cache] = Memo(f"{self.signature}|continuation", self._in_batches, persistent=cache)
        return self._memos[cache](prefixes)

    def suffixes(self, views: Sequence[View], translator: object) -> list[str]:
        """What would follow each view's heard words."""
        # A run without the translator's cache, such as a timed one, must not remember suffixes either.
        cache = getattr(translator, "cache", False)
        return self.continue_each([(view.words, view.source_lang) for view in views], cache=cache)

    def _in_batches(self, prefixes: Sequence[Prefix]) -> list[str]:
        answers: dict[Prefix, str] = {}
        ordered = sorted(prefixes, key=lambda prefix: (prefix[1], len(join_source(*prefix))))
        for lang, group in groupby(ordered, key=lambda prefix: prefix[1]):
            alike = list(group)
            for start in range(0, len(alike), _BATCH_ROWS):
                batch = alike[start : start + _BATCH_ROWS]
                answers.update(zip(batch, self._generate([join_source(*one) for one in batch], lang), strict=True))
        return [answers[prefix] for prefix in prefixes]

    @torch.inference_mode()
    def _generate(self, texts: list[str], lang: str) -> list[str]:
        tokenizer = self._weights.tokenizer
        given = tokenizer(texts, padding=True, truncation=True, max_length=_CONTEXT_TOKENS, return_tensors="pt")
        made = self._weights.model.generate(
            given.input_ids.to(self._device),
            attention_mask=given.attention_mask.to(self._device),
            max_new_tokens=self._tokens,
            do_sample=False,
            pad_token_id=tokenizer.pad_token_id,
            begin_suppress_tokens=None if lang in CHARACTER_LANGUAGES else self._weights.not_word_starts,
        )
        continued = tokenizer.batch_decode(made[:, given.input_ids.shape[1] :], skip_special_tokens=True)
        # The source has not ended, so a model that has nothing to add must not make the divergence 0.
        return [_SENTENCE_END.split(text.strip())[0].strip() or "..." for text in continued]
