"""Examples by keywords: each is filed under its words, and a rare word counts for more (TF-IDF)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from simgym.core.text import split_source
from simgym.data import Corpus
from simgym.translators.edits.tokens import token

_CONTEXT_WEIGHT = 0.1
"""The sentence before gives the topic while few words have been heard, and should hardly count later."""


def keys_of(words: Iterable[str]) -> tuple[str, ...]:
    """Words without case and without the punctuation around them."""
    return tuple(token(word).key or word for word in words)


class Keywords:
    def __init__(self, corpus: Corpus) -> None:
        self._source_lang, filed = corpus.source_lang, defaultdict(list)
        for at, sentence in enumerate(corpus):
            for key in dict.fromkeys(keys_of(sentence.words)):
                filed[key].append(at)
        self._filed = {key: np.array(places) for key, places in filed.items()}
        self._weights = {key: math.log(1 + len(corpus) / len(places)) ** 2 for key, places in filed.items()}
        self._norms = np.zeros(len(corpus))
        for key, places in self._filed.items():
            self._norms[places] += self._weights[key]
        self._norms **= 0.5

    def __call__(self, words: Sequence[str], context: Sequence[str]) -> list[int]:
        """By cosine. Ties keep the corpus's order."""
        earlier = split_source(context[-1], self._source_lang) if context else ()
        asked = dict.fromkeys(keys_of(earlier), _CONTEXT_WEIGHT) | dict.fromkeys(keys_of(words), 1.0)
        scores = np.zeros(len(self._norms))
        for key, weight in asked.items():
            if key in self._filed:
                scores[self._filed[key]] += weight * self._weights[key]
        return np.argsort(-scores / self._norms, kind="stable").tolist()
