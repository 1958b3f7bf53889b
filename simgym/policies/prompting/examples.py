"""Choosing examples for a prompt (appendix A.4 of the action-space paper)."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from simgym.core.errors import SimgymError
from simgym.core.limits import read_bounded
from simgym.core.sentence import Sentence
from simgym.data import Corpus, fingerprint, load_corpus
from simgym.data.loading import READERS
from simgym.data.named import NAMED
from simgym.data.parallel import files_of
from simgym.envs.agents import Stage
from simgym.policies.prompting.keywords import Keywords, keys_of

Retrieval = Literal["static", "keywords", "clusters"]
Data = str | Path | Sequence[Sentence]
Ranking = Callable[[Sequence[str], Sequence[str]], Iterable[int]]
"""From some words and the sentences before them to the places of all examples, best first."""

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_REMEMBERED = 4096


class Examples:
    """A corpus is read once the languages are known, which is at the first question."""

    def __init__(
        self, data: Data, shots: int, retrieval: Retrieval, encoder: str = ENCODER, clusters: int | None = None
    ) -> None:
        self.data, self.shots, self.retrieval, self._clusters = data, shots, retrieval, clusters
        self.stage = Stage()
        self.signature = f"{_content_hash(data)},{shots},{retrieval}"
        self._loaded: dict[tuple[str, str], tuple[Corpus, list[tuple[str, ...]], Ranking]] = {}
        self._chosen: dict[tuple[object, ...], tuple[Sentence, ...]] = {}
        if retrieval == "clusters":
            from simgym.policies.prompting.clusters import Encoder

            self._embed = Encoder(encoder)
            self.signature += f",{self._embed.signature},{clusters}"

    def choose(self, words: Sequence[str], context: Sequence[str], source_lang: str, lang: str) -> tuple[Sentence, ...]:
        """The examples for a sentence that starts with `words`, of which none starts so itself.

        Retrieved ones come best last, next to the question.
        """
        key = tuple(words), tuple(context), source_lang, lang
        if key not in self._chosen:
            if len(self._chosen) >= _REMEMBERED:
                self._chosen.clear()
            corpus, keys, rank = self._load(source_lang, lang)
            start = keys_of(words)
            others = (corpus[at] for at in rank(words, context) if keys[at][: len(start)] != start)
            chosen = tuple(islice(_distinct(others), self.shots))
            self._chosen[key] = chosen if self.retrieval == "static" else chosen[::-1]
        return self._chosen[key]

    def _load(self, source_lang: str, lang: str) -> tuple[Corpus, list[tuple[str, ...]], Ranking]:
        if (source_lang, lang) not in self._loaded:
            corpus = load_corpus(self.data, lang=lang, source_lang=source_lang)
            if not corpus.has_references:
                raise SimgymError(f"Examples need a reference each, and {corpus.name} lacks some.")
            if len(corpus) < self.shots:
                raise SimgymError(f"{corpus.name} has {len(corpus)} examples, too few for shots={self.shots}.")
            keys = [keys_of(sentence.words) for sentence in corpus]
            self._loaded[source_lang, lang] = corpus, keys, self._ranking(corpus)
        return self._loaded[source_lang, lang]

    def _ranking(self, corpus: Corpus) -> Ranking:
        if self.retrieval == "keywords":
            return Keywords(corpus)
        if self.retrieval == "clusters":
            from simgym.policies.prompting.clusters import Clusters

            self._embed.stand_on(self.stage)
            return Clusters(corpus, self._embed, self._clusters)
        return lambda _words, _context: range(len(corpus))


def _distinct(sentences: Iterable[Sentence]) -> Iterable[Sentence]:
    """A corpus may hold several translations of one source, and they would be retrieved together."""
    seen = set()
    for sentence in sentences:
        if sentence.words not in seen:
            seen.add(sentence.words)
            yield sentence


def _content_hash(data: Data) -> str:
    """A named corpus is fixed by the release. Of parallel files, those of every language count."""
    if not isinstance(data, str | Path):
        return fingerprint(data)
    if data in NAMED:
        return str(data)
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    is_file = os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises for a name that is too long)
    files = [path] if is_file and path.suffix.lower() in READERS else []
    files = files or (list(files_of(path.with_suffix("") if is_file else path).values()) if path.name else [])
    if not (files := files or [path] * is_file):
        raise SimgymError(f"There are no examples at '{data}'. Give a corpus: a file, a prefix, or a name.")
    return hashlib.sha256(b"".join(hashlib.sha256(read_bounded(file)).digest() for file in files)).hexdigest()[:12]
