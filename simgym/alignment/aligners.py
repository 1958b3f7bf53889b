"""Word aligners: callables from pairs of word sequences to their links."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Literal, Protocol

from simgym.core.errors import SimgymError, unknown
from simgym.runtime.memo import Memo
from simgym.runtime.optional import require
from simgym.runtime.specs import call_with_options, parse_spec

Link = tuple[int, int]
"""A source word and a target word that translate each other, each counted from 0."""
WordPair = tuple[Sequence[str], Sequence[str]]
_Key = tuple[tuple[str, ...], tuple[str, ...]]

ALIGNMENT_VERSION = 1
"""Part of the cache's keys: raise it with any change that can alter a link."""
_PAIRS_AT_ONCE = 256


class Aligner(Protocol):
    @property
    def signature(self) -> str: ...

    def __call__(self, pairs: Sequence[WordPair]) -> list[set[Link]]: ...


class SimAlign:
    """SimAlign (Sabet et al. 2020) on subwords. The library matches; the vectors come from a batched encoder."""

    def __init__(
        self,
        model: str = "google-bert/bert-base-multilingual-cased",
        layer: int = 8,
        method: Literal["itermax", "argmax"] = "itermax",
        device: str = "auto",
        cache: bool = True,
    ) -> None:
        require("simalign", "Word alignment", "speech")
        from simgym.alignment.encoder import SubwordEncoder

        self._encoder, self._method = SubwordEncoder(model, layer, device), method
        self.signature = f"simalign:{self._encoder.signature},method={method}"
        namespace = f"{self.signature},simalign={version('simalign')},version={ALIGNMENT_VERSION}"
        self.memo: Memo[_Key, tuple[Link, ...]] = Memo(namespace, self._align, persistent=cache, capacity=20_000)

    def __call__(self, pairs: Sequence[WordPair]) -> list[set[Link]]:
        """The links of each pair. One with an empty side has none."""
        if any(isinstance(side, str) for pair in pairs for side in pair):
            raise SimgymError("An aligner takes sequences of words. For running text, use simgym.alignment.align.")
        keys = [(tuple(source), tuple(target)) for source, target in pairs]
        # In parts, which bounds the vectors in memory and keeps finished work if a long run is stopped.
        parts = (keys[start : start + _PAIRS_AT_ONCE] for start in range(0, len(keys), _PAIRS_AT_ONCE))
        return [set(links) for part in parts for links in self.memo(part)]

    def _align(self, pairs: Sequence[_Key]) -> list[tuple[Link, ...]]:
        from simalign import SentenceAligner

        texts = list(dict.fromkeys(side for pair in pairs if all(pair) for side in pair))
        encoded = dict(zip(texts, self._encoder(texts), strict=True)) if texts else {}
        found: list[tuple[Link, ...]] = []
        for pair in pairs:
            # Words of invisible characters have no subwords.
            if not all(side in encoded and encoded[side].word_of for side in pair):
                found.append(())
                continue
            source, target = encoded[pair[0]], encoded[pair[1]]
            similarity = SentenceAligner.get_similarity(source.vectors, target.vectors)
            # Itermax's first round is Argmax.
            matched = SentenceAligner.iter_max(similarity, 2 if self._method == "itermax" else 1)
            links = {(source.word_of[i], target.word_of[j]) for i, j in zip(*matched.nonzero(), strict=True)}
            found.append(tuple(sorted(links)))
        return found


def load_aligner(spec: str = "simalign", *, device: str = "auto", cache: bool = True) -> Aligner:
    """An aligner by spec, such as `simalign:model=FacebookAI/xlm-roberta-base,method=argmax`."""
    name, options = parse_spec(spec)
    if name != "simalign":
        raise unknown("aligner", name, ["simalign"])
    return call_with_options(SimAlign, options, "aligner 'simalign'", device=device, cache=cache)
