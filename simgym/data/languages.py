"""Which languages a corpus is translated into, for a caller that was not told."""

import os
from pathlib import Path

from simgym.core.text import language
from simgym.data import acl6060
from simgym.data.columns import Pair, column_named, language_named, language_of_column
from simgym.data.loading import READERS
from simgym.data.named import NAMED, SAMPLE_LANGUAGES
from simgym.data.parallel import files_of

_SAMPLED_ROWS = 200


def target_languages(data: str, source_lang: str) -> list[str]:
    """By the names of its files or columns, or else by the text of its references."""
    source_lang = language(source_lang)
    path = Path(os.path.expanduser(data))  # noqa: PTH111
    is_file = os.path.isfile(path)  # noqa: PTH113
    found: list[str | None]
    if data in NAMED:
        name, _, split = data.partition(":")
        found = list(SAMPLE_LANGUAGES) if name == "sample" else _of_prefix(acl6060.folder() / split)
    elif is_file and path.suffix.lower() in READERS:
        found = _of_file(path, source_lang)
    else:
        found = [_of_ending(path.suffix[1:]), *_of_prefix(path.with_suffix(""))] if is_file else _of_prefix(path)
    return [lang for lang in dict.fromkeys(found) if lang and lang != source_lang]


def _of_prefix(prefix: Path) -> list[str | None]:
    return [_of_ending(ending) for ending in files_of(prefix)]


def _of_file(path: Path, source_lang: str) -> list[str | None]:
    import py3langid

    # With Chinese and a Western language in the pair, every code page that can be read is tried.
    pair = Pair(source_lang, "de" if source_lang == "zh" else "zh")
    records = READERS[path.suffix.lower()](path, pair)[:_SAMPLED_ROWS]
    cells = [cell for record in records for cell in zip(record.names, record.values, strict=True)]
    texts = [(name, value) for name, value in cells if isinstance(value, str) and any(map(str.isalpha, value))]
    references = [
        (name, text) for name, text in texts if (column := column_named(name, pair)) and column.field == "reference"
    ]
    if references and not language_of_column(references[0][0]):
        ranked = py3langid.rank(" ".join(text for _, text in references))
        return [next(lang for lang, _ in ranked if len(lang) == 2)]  # The others are mostly dialects.
    return [language_of_column(name) for name, _ in texts]


def _of_ending(ending: str) -> str | None:
    """Most endings of three letters, such as `tok` and `bak`, are some language's code too."""
    ending = ending.removesuffix(".txt")
    return None if len(ending) == 3 else language_named(ending)
