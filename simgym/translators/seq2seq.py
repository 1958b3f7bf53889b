"""Hugging Face T5 and Marian models as translators."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from pydantic import NonNegativeInt
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from simgym.core.errors import SimgymError
from simgym.runtime.devices import is_cuda_with_bf16, resolve_device
from simgym.runtime.memo import Memo
from simgym.runtime.models import load_weights, loading, model_id
from simgym.translators.base import Guess, State
from simgym.translators.engines import Engine
from simgym.translators.engines.fast import FastEngine
from simgym.translators.engines.plain import PlainEngine
from simgym.translators.prompts import language_prompt
from simgym.translators.search import Search
from simgym.translators.vocabulary import Vocabulary


class _Suffixed(NamedTuple):
    source: tuple[str, ...]
    output: str
    suffix: str


K = TypeVar("K", State, _Suffixed)
T = TypeVar("T")

DECODING_VERSION = 1
"""Part of the signature and of the cache's keys. Raise it with any change that can alter an answer."""
_INSTEAD = "Pass --translator with a T5 or Marian model that can be reached or with its folder, or --preset lite."


class Seq2SeqTranslator:
    """Continues committed output greedily, and remembers every state.

    - `precision`: `auto` is int8 on the fast engine, bf16 on a CUDA device that has it, and else fp32.
    - `engine`: `auto` is `fast` on a CPU and `plain` elsewhere.
    - `prefix`: text put before each source, in place of the one that the model's own files give for the languages.
    - `batch_tokens`: about how many tokens go through the model at once.
    - `keep_mb`: the memory in which the fast engine keeps its work on recent sources.
    """

    def __init__(
        self,
        model: str,
        *,
        lang: str,
        source_lang: str = "en",
        device: str = "auto",
        cache: bool = True,
        precision: Literal["auto", "int8", "fp32", "bf16"] = "auto",
        engine: Literal["auto", "fast", "plain"] = "auto",
        prefix: str | None = None,
        batch_tokens: int | None = None,
        keep_mb: NonNegativeInt = 256,
    ) -> None:
        options: dict[str, Any] = {
            "lang": lang,
            "source_lang": source_lang,
            "device": device,
            "cache": cache,
            "precision": precision,
            "keep_mb": keep_mb,
        }
        self._rebuild = partial(type(self), model, **options, engine=engine, prefix=prefix, batch_tokens=batch_tokens)
        device = resolve_device(device)
        engine_name, number_type = _choose(engine, precision, device)
        with loading(model, "translator", _INSTEAD):
            config = AutoConfig.from_pretrained(model)
            if config.model_type not in ("t5", "marian"):
                raise ValueError(f"it is a {config.model_type} model")
            tokenizer = AutoTokenizer.from_pretrained(model)
            prompt = language_prompt(model, config, tokenizer, source_lang, lang) if prefix is None else prefix
            weights = load_weights(AutoModelForSeq2SeqLM, model, dtype=torch.float32, attn_implementation="eager")
        self.engine = _engine(weights, engine_name, number_type, device, keep_mb)
        vocabulary = Vocabulary(tokenizer, config, prompt, source_lang, lang)
        self._search = Search(self.engine, vocabulary)
        self.frequent_tokens = lru_cache(vocabulary.frequent)
        self.cache = cache
        self._batch_tokens = batch_tokens or (2048 if device == "cpu" else 16384)
        self.signature = (
            f"{model_id(model)}:precision={number_type},engine={engine_name},decoding={DECODING_VERSION}"
            + ("" if device == "cpu" else f",device={device.partition(':')[0]}")
            + ("" if prefix is None else f",prefix={prefix}")
        )

        def memo(name: str, search: Callable[[Sequence[K]], list[T]], restore: Callable[[Any], T]) -> Memo[K, T]:
            namespace = f"{self.signature}|{source_lang}-{lang}|{name}"
            return Memo(namespace, partial(self._in_batches, search), restore=restore, persistent=cache)

        self.memo = memo("next_words", self._search.next_words, lambda row: Guess._make([*row[:-1], tuple(row[-1])]))
        self._completions = memo("complete", self._search.complete, str)
        self._shortenings = memo("shorten", self._search.shorten, tuple)
        self._divergences = memo("divergences", self._diverge, float)

    def next_words(self, states: Sequence[State]) -> list[Guess]:
        return self.memo(states)

    def complete(self, states: Sequence[State]) -> list[str]:
        return self._completions(states)

    def shorten(self, states: Sequence[State]) -> list[tuple[str, ...]]:
        return self._shortenings(states)

    def divergences(self, states: Sequence[State], suffixes: Sequence[str]) -> list[float]:
        return self._divergences([_Suffixed(*state, suffix) for state, suffix in zip(states, suffixes, strict=True)])

    def __deepcopy__(self, memo: dict[int, Any]) -> "Seq2SeqTranslator":
        # Its answers never change, and Gymnasium deep-copies an environment's arguments.
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self._rebuild, ()

    def _diverge(self, asked: Sequence[_Suffixed]) -> list[float]:
        return self._search.divergences([State(one.source, one.output) for one in asked], [one.suffix for one in asked])

    def _in_batches(self, search: Callable[[Sequence[K]], list[T]], states: Sequence[K]) -> list[T]:
        """Search in batches of bounded size, with states of like length together."""
        batches: list[list[K]] = []
        room = 0
        for state in sorted(states, key=lambda state: (len(state.source), state.source)):
            if room <= 0:
                batches.append([])
                room = self._batch_tokens
            batches[-1].append(state)
            room -= 8 + 3 * len(state.source) // 2
            if isinstance(state, _Suffixed):
                room -= 8 + 3 * (len(state.source) + len(state.suffix.split())) // 2
        answers = {state: answer for batch in batches for state, answer in zip(batch, search(batch), strict=True)}
        return [answers[state] for state in states]


def _choose(engine: str, precision: str, device: str) -> tuple[str, str]:
    if engine == "auto":
        engine = "fast" if device == "cpu" and precision != "bf16" else "plain"
    if precision == "auto":
        precision = "int8" if engine == "fast" else "bf16" if is_cuda_with_bf16(device) else "fp32"
    if engine == "fast" and (device != "cpu" or precision == "bf16"):
        raise SimgymError("The fast engine runs on the CPU, in int8 or fp32. Pass --device cpu, or engine=plain.")
    if engine == "plain" and precision == "int8":
        raise SimgymError("int8 needs the fast engine, on the CPU. Pass --device cpu, or precision=fp32 or bf16.")
    return engine, precision


def _engine(model: Any, engine: str, precision: str, device: str, keep_mb: int) -> Engine:
    if engine == "fast":
        return FastEngine(model, int8=precision == "int8", keep_mb=keep_mb)
    return PlainEngine(model, device, torch.bfloat16 if precision == "bf16" else torch.float32)
