"""Examples by meaning: sentence embeddings, grouped by k-means."""

import base64
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from simgym.core.errors import SimgymError
from simgym.core.text import join_source
from simgym.data import Corpus
from simgym.envs.agents import Stage
from simgym.metrics.batching import padded_batches
from simgym.runtime.devices import resolve_device
from simgym.runtime.memo import Memo
from simgym.runtime.models import load_weights, loading, model_id
from simgym.runtime.optional import library

_MOST_TOKENS = 256
_BATCH_LIMITS = 2048, 1.2
_ENOUGH_WORDS = 4
"""With fewer heard, the sentence before is part of the query."""


class Encoder:
    """Unit vectors, from the mean over tokens as in Sentence Transformers."""

    def __init__(self, name: str) -> None:
        with loading(name, "sentence encoder", "Pass encoder=FOLDER with a local copy, or use retrieval=keywords."):
            self._tokenizer, self._model = AutoTokenizer.from_pretrained(name), load_weights(AutoModel, name)
            self.signature = model_id(name)
        self._memo: Memo[str, str] = Memo(self.signature, self._encode, persistent=False)

    def stand_on(self, stage: Stage) -> None:
        self._model.to(resolve_device(stage.device), torch.float32)
        self._memo = Memo(f"sentence vectors:{self.signature}", self._encode, persistent=stage.cache, capacity=20_000)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([np.frombuffer(base64.b64decode(text), "<f2") for text in self._memo(texts)], np.float32)

    @torch.inference_mode()
    def _encode(self, texts: Sequence[str]) -> list[str]:
        """In half precision, which keeps the cache small."""
        rows = self._tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS)["input_ids"]
        found: dict[int, str] = {}
        device = self._model.device
        for batch, ids, mask in padded_batches(rows, self._tokenizer.pad_token_id or 0, *_BATCH_LIMITS):
            hidden = self._model(input_ids=ids.to(device), attention_mask=mask.long().to(device))[0].cpu()
            vectors = torch.nn.functional.normalize((hidden * mask[..., None]).sum(1)).numpy().astype("<f2")
            found.update(zip(batch, (base64.b64encode(one.tobytes()).decode() for one in vectors), strict=True))
        return [found[at] for at in range(len(rows))]


class Clusters:
    """Without `count`, there are √(n/2) clusters for n examples."""

    def __init__(self, corpus: Corpus, embed: Callable[[Sequence[str]], np.ndarray], count: int | None = None) -> None:
        k_means = library("sklearn.cluster", "retrieval=clusters", "llm").KMeans
        self._source_lang, self._embed = corpus.source_lang, embed
        self._vectors = embed([sentence.source for sentence in corpus])
        different = len(np.unique(self._vectors, axis=0))
        if count and count > different:
            raise SimgymError(f"{corpus.name} has {different} different examples, too few for clusters={count}.")
        fitted = k_means(count or max(1, round(math.sqrt(different / 2))), n_init=3, random_state=0).fit(self._vectors)
        self._centres, self.labels = fitted.cluster_centers_, fitted.labels_

    def __call__(self, words: Sequence[str], context: Sequence[str]) -> list[int]:
        """The nearest cluster first, and within each the nearest example."""
        earlier = context[-1:] if len(words) < _ENOUGH_WORDS else ()
        (query,) = self._embed([join_source([*earlier, *words], self._source_lang)])
        distances = np.linalg.norm(self._centres - query, axis=1)
        return np.lexsort((-self._vectors @ query, distances[self.labels])).tolist()
