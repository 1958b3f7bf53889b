"""One source sentence with its word times and reference: what an episode is played on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from simgym.core.clock import estimate_word_ends
from simgym.core.errors import SimgymError
from simgym.core.limits import check_sentence
from simgym.core.text import join_source, language, split_source

CONTEXT_SENTENCES = 4
"""How many earlier sentences of its talk a corpus gives each sentence."""


@dataclass(frozen=True, slots=True)
class Sentence:
    words: tuple[str, ...]
    word_ends: tuple[float, ...]
    """When each word has been heard, in seconds from the sentence's start."""
    reference: str
    """Empty where the corpus has none."""
    source_lang: str
    lang: str
    index: int = 0
    """The place in the corpus, from 0."""
    talk: str = ""
    context: tuple[str, ...] = ()
    """The source sentences just before this one in its talk, oldest first."""
    offset_s: float = 0.0
    """When the sentence starts within its talk."""
    word_starts: tuple[float, ...] | None = None
    """Where unknown, a word starts as the one before it ends."""

    def __post_init__(self) -> None:
        if not self.words:
            raise SimgymError("the source sentence is empty")
        check_sentence("source", sum(map(len, self.words)), len(self.words))
        check_sentence("reference", len(self.reference))
        if not math.isfinite(self.offset_s):
            raise SimgymError(f"the sentence's offset must be finite, not {self.offset_s}")
        for name, times in (("end", self.word_ends), ("start", self.word_starts)):
            if times is None:
                continue
            if len(times) != len(self.words):
                raise SimgymError(f"there are {len(times)} word {name} times for {len(self.words)} words")
            if not all(math.isfinite(time) and time >= 0 for time in times):
                raise SimgymError(f"word {name} times must be finite and not negative")
            for at, (earlier, later) in enumerate(pairwise(times), start=1):
                if later < earlier:
                    raise SimgymError(f"word {name} times run backwards at '{self.words[at]}': {earlier}, then {later}")
        if self.word_starts and any(start > end for start, end in zip(self.word_starts, self.word_ends, strict=True)):
            raise SimgymError("a word starts after it ends")

    @classmethod
    def from_text(
        cls,
        source: str,
        reference: str = "",
        *,
        lang: str,
        source_lang: str = "en",
        word_ends: Sequence[float] | None = None,
        duration_s: float | None = None,
        context: Sequence[str] = (),
    ) -> "Sentence":
        """Split `source` into words. Without `word_ends` their times are spread over `duration_s`, or estimated."""
        source_lang = language(source_lang)
        check_sentence("source", len(source))
        words = split_source(source, source_lang)
        ends = estimate_word_ends(words, source_lang, duration_s) if word_ends is None else tuple(map(float, word_ends))
        return cls(words, ends, reference, source_lang, language(lang), context=tuple(context))

    @property
    def source(self) -> str:
        return join_source(self.words, self.source_lang)

    def word_start(self, at: int) -> float:
        if self.word_starts is not None:
            return self.word_starts[at]
        return self.word_ends[at - 1] if at else 0.0
