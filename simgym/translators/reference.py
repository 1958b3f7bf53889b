"""The `reference` translator: a given translation, replayed under its causal alignment. It sees whole sentences."""

import hashlib
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from simgym.alignment import Aligner, align, load_aligner
from simgym.core.episode import output_cap
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.text import language, split_units
from simgym.core.view import View
from simgym.data.decoding import clean, read_lines
from simgym.translators.base import Guess, State
from simgym.translators.replay import Replay

_log = logging.getLogger(__name__)
_Key = tuple[tuple[str, ...], str]


def read_translations(path: str | Path, lang: str) -> list[str]:
    """A text file's lines, one for each sentence of a corpus. A blank one is an empty translation."""
    if Path(path).suffix.lower() in (".jsonl", ".ndjson", ".json", ".tsv", ".csv"):
        raise SimgymError(f"{path} is a table or JSON by its name. Give plain text, one translation to a line.")
    lines = [clean(line) for line in read_lines(Path(os.path.expanduser(path)), (lang,))]  # noqa: PTH111
    if not lines:
        raise SimgymError(f"{path} is empty. It needs one line of translation for each sentence.")
    return lines


class ReferenceTranslator:
    """Replays each sentence's reference or, with `file`, the line of that file at the sentence's index."""

    causal = False

    def __init__(self, aligner: Aligner, *, lang: str, source_lang: str = "en", file: str | Path | None = None) -> None:
        self._aligner, self._file = aligner, file
        self._languages = language(source_lang), language(lang)
        self._lines = None if file is None else read_translations(file, language(lang))
        # The corpus's own hash covers its references.
        text = "references" if self._lines is None else hashlib.sha256("\n".join(self._lines).encode()).hexdigest()[:12]
        self.signature = f"reference:non-causal,translation={text}|{self._aligner.signature}"
        self._replays: dict[_Key, Replay] = {}
        self._unaligned: dict[_Key, None] = {}

    def for_sentence(self, sentence: Sentence, view: View) -> "_Deferred":
        """The translator of one sentence. All that are asked for before the first is used get aligned together."""
        key = sentence.words, self._translation(sentence)
        if key not in self._replays and key not in self._unaligned:
            self._check(sentence, key[1])
            self._unaligned[key] = None
        return _Deferred(self, key, view)

    def check_corpus_size(self, sentences: int) -> None:
        """A header line, say, would shift every translation."""
        if self._lines is not None and len(self._lines) != sentences:
            raise SimgymError(
                f"{self._file} has {len(self._lines)} lines, and the corpus has {sentences} sentences. "
                "It needs one line for each, also under a limit."
            )

    def replay(self, key: _Key) -> Replay:
        if key not in self._replays:
            keys, self._unaligned = list({**self._unaligned, key: None}), {}
            source_lang, lang = self._languages
            for each, pair in zip(keys, align(keys, self._aligner, lang=lang, source_lang=source_lang), strict=True):
                self._replays[each] = Replay(pair, lang)
        return self._replays[key]

    def next_words(self, states: Sequence[State]) -> NoReturn:
        raise SimgymError(
            "The reference translator answers only within the episode of a known sentence, and this policy or command "
            "asks about other text. Use a translation model."
        )

    complete = shorten = next_words

    def _translation(self, sentence: Sentence) -> str:
        if self._lines is None:
            if not sentence.reference:
                raise SimgymError(
                    f"There is no reference to replay for '{sentence.source[:40]}'. "
                    "Add references to the corpus, or give a translation with reference:file=FILE."
                )
            return sentence.reference
        if sentence.index >= len(self._lines):
            raise SimgymError(
                f"{self._file} has {len(self._lines)} lines, so none for sentence {sentence.index + 1} "
                f"('{sentence.source[:40]}'). It needs one line for each sentence of the corpus."
            )
        return self._lines[sentence.index]

    def _check(self, sentence: Sentence, translation: str) -> None:
        if (sentence.source_lang, sentence.lang) != self._languages:
            raise SimgymError(
                f"This reference translator is for {'→'.join(self._languages)}, "
                f"and '{sentence.source[:40]}' is {sentence.source_lang}→{sentence.lang}."
            )
        units, cap = len(split_units(translation, sentence.lang)), output_cap(len(sentence.words), sentence.lang)
        if units > cap:
            _log.warning(
                "simgym: warning: the translation of sentence %d has %d units, and the output cap ends it after %d.",
                *(sentence.index + 1, units, cap),
            )


def load_reference(
    lang: str,
    source_lang: str,
    file: str | None = None,
    model: str | None = None,
    layer: int | None = None,
    method: str | None = None,
    device: str = "auto",
    cache: bool = True,
) -> ReferenceTranslator:
    """What the spec `reference` builds. `model`, `layer` and `method` are the aligner's options."""
    options = {"model": model, "layer": layer, "method": method}
    spec = "simalign:" + ",".join(f"{key}={value}" for key, value in options.items() if value is not None)
    aligner = load_aligner(spec, device=device, cache=cache)
    return ReferenceTranslator(aligner, lang=lang, source_lang=source_lang, file=file)


class _Deferred:
    """A sentence's `Replay`, looked up when it is first asked something."""

    __slots__ = ("_key", "_owner", "_view")

    def __init__(self, owner: ReferenceTranslator, key: _Key, view: View) -> None:
        self._owner, self._key, self._view = owner, key, view

    @property
    def signature(self) -> str:
        return self._owner.signature

    def next_words(self, states: Sequence[State]) -> list[Guess]:
        return [self._owner.replay(self._key).next_word(state, self._view) for state in states]

    def complete(self, states: Sequence[State]) -> list[str]:
        return [self._owner.replay(self._key).rest(state, self._view) for state in states]

    def shorten(self, states: Sequence[State]) -> list[tuple[str, ...]]:
        """A given translation has no shorter wording."""
        return [() for _ in states]
