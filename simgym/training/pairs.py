"""Sentence pairs for supervised training."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.data import load_corpus


def read_pairs(settings: Any) -> list[Sentence]:
    """The corpora in `settings.data`, joined."""
    sentences: list[Sentence] = []
    for name in settings.data:
        corpus = load_corpus(name, lang=settings.lang, source_lang=settings.source_lang, limit=settings.limit)
        if not corpus.has_references:
            raise SimgymError(f"{corpus.name} has no references. This model is trained on pairs of sentences.")
        sentences += corpus
    return sentences


def text_hash(sentences: Sequence[Sentence]) -> str:
    """Unlike a corpus's fingerprint it leaves out times and talks, which play no part here."""
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(json.dumps([sentence.words, sentence.reference]).encode())
    return digest.hexdigest()[:12]
