"""What was understood of a corpus, and what in it deserves a second look."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from simgym.core.sentence import Sentence
from simgym.core.text import language
from simgym.data.columns import Pair, language_of_column, quoted
from simgym.data.corpus import fingerprint
from simgym.data.loading import read_rows
from simgym.data.rows import Row
from simgym.data.slips import find_slip
from simgym.data.timeline import timing_of, to_sentences

_LONG_WORDS = 200  # About where a sentence or its translation reaches the 512 tokens of most translators and scorers.
_ODD_LENGTH_RATIO = 4
_ODD_WORDS_PER_S = 10
_OVERLAP_S = 0.5
_WEB_ESCAPE = re.compile(r"&(amp|quot|apos|lt|gt|nbsp|#\d+);")


def summarise(data: str | Path, *, lang: str, source_lang: str = "en") -> dict[str, Any]:
    """Read `data` as `load_corpus` does, and describe it in values that JSON can hold."""
    pair = Pair(language(source_lang), language(lang))
    rows = read_rows(data, pair)
    sentences = to_sentences(rows, pair)
    return {
        "data": os.fspath(data),
        "sentences": len(sentences),
        "source_lang": pair.source_lang,
        "lang": pair.lang if rows[0].reference else None,
        "talks": len({row.talk for row in rows} - {""}),
        "timing": timing_of(rows),
        "words": sum(len(sentence.words) for sentence in sentences),
        "speech_s": round(sum(sentence.word_ends[-1] for sentence in sentences), 3),
        "fingerprint": fingerprint(sentences),
        "first": {"source": sentences[0].source, "reference": sentences[0].reference or None},
        "warnings": [*_on_the_whole(rows), *_on_sentences(rows, sentences)],
    }


def _on_the_whole(rows: Sequence[Row]) -> Iterator[str]:
    unknown = dict.fromkeys(name for row in rows for name in row.ignored)
    if ignored := [name for name in unknown if name.strip() and not language_of_column(name)]:
        yield f"Ignored columns: {quoted(ignored)}."
    if not rows[0].reference:
        yield "There are no references, so only latency and reference-free quality can be scored."
    if timing_of(rows) == "mixed":
        yield "Only some sentences have times, or times of different kinds."
    if slip := find_slip(rows):
        yield slip


def _on_sentences(rows: Sequence[Row], sentences: Sequence[Sentence]) -> Iterator[str]:
    pairs = list(zip(rows, sentences, strict=True))
    usual = sum(len(row.reference) for row in rows) / sum(len(row.source) for row in rows)
    firsts: dict[tuple[str, str], Row] = {}
    findings = {
        f"over {_LONG_WORDS} words, which a translator may refuse and COMET may not read to the end": [
            row for row, sentence in pairs if len(sentence.words) > _LONG_WORDS
        ],
        "a reference that is a copy of the source": [
            row for row, sentence in pairs if row.source == row.reference and len(sentence.words) > 3
        ],
        "a reference that is far longer or shorter than is usual for the source": [
            row
            for row in rows
            if usual
            and max(len(row.source), len(row.reference) / usual) > 50
            and not 1 / _ODD_LENGTH_RATIO < len(row.reference) / usual / len(row.source) < _ODD_LENGTH_RATIO
        ],
        "the same source and reference as an earlier one": [
            row
            for row, sentence in pairs
            if firsts.setdefault((row.source, row.reference), row) is not row and len(sentence.words) > 5
        ],
        "HTML escapes such as &amp;, which are read as they stand": [
            row for row in rows if _WEB_ESCAPE.search(row.source + row.reference)
        ],
        "the character U+FFFD, which stands for text that was lost": [
            row for row in rows if "\ufffd" in row.source + row.reference
        ],
        f"over {_ODD_WORDS_PER_S} words a second": [
            row for row, sentence in pairs if len(sentence.words) > max(3, _ODD_WORDS_PER_S * sentence.word_ends[-1])
        ],
        "a start before the end of the sentence before": [
            row
            for (_, before), (row, sentence) in pairwise(pairs)
            if row.talk
            and row.talk == before.talk
            and sentence.offset_s < before.offset_s + before.word_ends[-1] - _OVERLAP_S
        ],
    }
    for finding, found in findings.items():
        if found:
            count = "1 sentence has" if len(found) == 1 else f"{len(found):,} sentences have"
            yield f"{count} {finding}. See {found[0].place}."
