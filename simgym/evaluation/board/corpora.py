"""The builder's own copies of the corpora, against which an entry's sentences are checked."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from simgym.core.errors import SimgymError
from simgym.data import Corpus, fingerprint, load_corpus
from simgym.data.named import NAMED
from simgym.evaluation.board.options import BoardOptions
from simgym.evaluation.board.submission import Refused, Submission, printable


class Identity(NamedTuple):
    name: str
    checked: bool
    """Whether the builder has this corpus. If not, the name is the entry's own word."""


class Corpora:
    """With `--data`, entries must be on those corpora. Without it, only one that simgym has by name can be checked."""

    def __init__(self, options: BoardOptions, pairs: Iterable[tuple[str, str]]) -> None:
        self._given = bool(options.data)
        self._corpora: list[Corpus] = []
        self._named = cache(_named)
        pairs = sorted(set(pairs))
        for data in options.data:
            loaded = [_load(data, pair, options.limit) for pair in pairs]
            faults = [one for one in loaded if isinstance(one, SimgymError)]
            if faults and len(faults) == len(loaded):
                raise faults[0]
            self._corpora += [one for one in loaded if isinstance(one, Corpus)]

    def identify(self, submission: Submission) -> Identity:
        """The submission's hash and number of sentences must already have been checked against its traces."""
        count, signed = submission.sentences, submission.signature
        if self._given:
            candidates = [one for one in self._corpora if (one.source_lang, one.lang) == submission.languages]
        elif submission.corpus in NAMED and (named := self._named(submission.corpus, submission.languages)):
            candidates = [named]
        else:
            return Identity(_short(submission.corpus), checked=False)
        beginning = [one for one in candidates if len(one) >= count and fingerprint(one[:count]) == signed.data]
        for corpus in beginning:
            if len(corpus) == count or not self._given:
                whole = len(corpus) == count and not corpus.left_out
                return Identity(_short(corpus.name) + ("" if whole else f" (first {count})"), checked=True)
        if beginning:
            size, name = len(beginning[0]), _short(beginning[0].name)
            raise Refused("sentences", f"Missing sentences: it has only the first {count} of the {size} in {name}.")
        if not candidates:
            raise Refused("corpus", f"Another corpus: the board has none in {signed.languages}.")
        if short := next((one for one in candidates if len(one) < count <= len(one) + one.left_out), None):
            board = f"the first {len(short)} of {_short(short.name)}"
            raise Refused("corpus", f"Another corpus: it has {count} sentences, and the board's is {board}.")
        names = " or ".join(_short(corpus.name) for corpus in candidates)
        raise Refused("corpus", f"Another corpus: its words, times or references are not those of {names}.")


def _load(data: Any, pair: tuple[str, str], limit: int | None) -> Corpus | SimgymError:
    try:
        return load_corpus(data, source_lang=pair[0], lang=pair[1], limit=limit)
    except SimgymError as error:
        return error


def _named(name: str, pair: tuple[str, str]) -> Corpus | None:
    """None where the builder has not fetched it."""
    return corpus if isinstance(corpus := _load(name, pair, None), Corpus) else None


def _short(name: str) -> str:
    """A board is published, and the folders above a corpus are private."""
    parts = PurePosixPath(re.sub(r"\\", "/", name)).parts
    # A prefix such as acl6060/eval needs its folder.
    kept = parts[-1:] if parts and "." in parts[-1] else parts[-2:]
    return printable("/".join(kept).lstrip("/"), 80) or "corpus"
