"""`load_corpus`: tell which form DATA has, and read it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simgym.core.errors import SimgymError, unknown
from simgym.core.sentence import Sentence
from simgym.core.text import language
from simgym.data.checks import check_rows
from simgym.data.columns import Pair, language_named
from simgym.data.corpus import Corpus
from simgym.data.jsonl import read_jsonl
from simgym.data.named import NAMED
from simgym.data.parallel import files_of, read_parallel
from simgym.data.rows import Row, to_row
from simgym.data.slips import find_slip
from simgym.data.tables import read_table
from simgym.data.timeline import timing_of, to_sentences

READERS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_jsonl),
    **dict.fromkeys((".tsv", ".csv", ".tab", ".txt"), read_table),
}
_FORMS = "a .jsonl, .tsv or .csv file, or a prefix such as x/dev for x/dev.en beside x/dev.de"


def load_corpus(
    data: str | Path | Corpus | Sequence[Sentence], *, lang: str, source_lang: str = "en", limit: int | None = None
) -> Corpus:
    """The corpus that `data` names or holds, or its first `limit` sentences.

    `data` is a name such as `sample` or `acl6060:dev`, a JSONL, TSV or CSV file, a path prefix, or ready sentences.
    """
    pair = Pair(language(source_lang), language(lang))
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise SimgymError(f"The limit must be a whole number from 1 up, not {limit!r}.")
    if not isinstance(data, str | os.PathLike):
        return _from_sentences(data, pair, limit)
    rows = read_rows(data, pair)
    kept = rows[:limit]
    corpus = Corpus(to_sentences(kept, pair), os.fspath(data), timing_of(kept), len(rows) - len(kept))
    if slip := find_slip(kept):
        warnings.warn(slip, stacklevel=2)
    return corpus


def read_rows(data: str | Path, pair: Pair) -> list[Row]:
    """The checked rows of a named corpus, a file or a prefix."""
    if pair.source_lang == pair.lang:
        raise SimgymError(f"The source and the target language are both '{pair.lang}'. Change one of them.")
    name = os.fspath(data)
    rows = NAMED[name](pair) if isinstance(data, str) and name in NAMED else _read(name, pair)
    check_rows(name, rows, pair)
    return rows


def _from_sentences(data: Sequence[Sentence], pair: Pair, limit: int | None) -> Corpus:
    if not isinstance(data, Sequence) or not all(isinstance(sentence, Sentence) for sentence in data):
        raise SimgymError(f"A corpus is a name, a sequence of Sentence (see Sentence.from_text), {_FORMS}.")
    if not data:
        raise SimgymError("The corpus is empty: it holds no sentence.")
    for at, sentence in enumerate(data):
        if (sentence.source_lang, sentence.lang) != pair.languages:
            raise SimgymError(
                f"Sentence {at} of the corpus is {sentence.source_lang}→{sentence.lang}, "
                f"but source_lang and lang ask for {pair.source_lang}→{pair.lang}."
            )
    left_out = max(0, len(data) - limit) if limit else 0
    if isinstance(data, Corpus):
        return replace(data, sentences=data[:limit], left_out=data.left_out + left_out) if left_out else data
    sentences = tuple(replace(sentence, index=at) for at, sentence in enumerate(list(data)[:limit]))
    return Corpus(sentences, "sentences", "given", left_out)


def _read(name: str, pair: Pair) -> list[Row]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    is_file = os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises for a name that is too long)
    if is_file and (reader := READERS.get(path.suffix.lower())):
        return [to_row(record, pair) for record in reader(path, pair)]
    if is_file and path.suffix and language_named(path.suffix[1:]) in pair.languages:
        return read_parallel(path.with_suffix(""), pair)
    if path.name and files_of(path):
        return read_parallel(path, pair)
    if is_file:
        raise SimgymError(f"Cannot tell the format of {path} from its name. A corpus is {_FORMS}.")
    if os.path.isdir(path):  # noqa: PTH112
        raise SimgymError(f"'{name}' is a folder. A corpus is {_FORMS}.")
    if len(path.parts) == 1 and not path.suffix:
        raise SimgymError(f"{unknown('corpus', name, NAMED)} Or give {_FORMS}.")
    raise SimgymError(f"There is no file {path}, and no {path}.{pair.source_lang} beside {path}.{pair.lang}.")
