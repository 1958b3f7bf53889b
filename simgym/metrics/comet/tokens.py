"""Texts as a COMET encoder takes them: XLM-R's tokens, cut where unbabel-comet cuts them."""

import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenizers import Tokenizer


class Tokens:
    """`file` is a `tokenizer.json` or a SentencePiece model; `positions` is the length of the position table."""

    def __init__(self, file: Path, positions: int) -> None:
        self._tokenizer = _load(file)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        pad, end = self._tokenizer.token_to_id("<pad>"), self._tokenizer.token_to_id("</s>")
        if pad is None or end is None:
            raise ValueError(f"{file} is not a tokenizer of XLM-R's kind")
        self.pad, self._end = pad, end
        # 510 and 512 for XLM-R; 508 and 510 for MiniLM.
        self._text_limit, self._pair_limit = positions - 4, positions - 2

    def single(self, texts: Sequence[str]) -> list[list[int]]:
        """`<s> text </s>`."""
        limit = self._text_limit
        return [row if len(row) <= limit else [*row[: limit - 1], self._end] for row in self._whole(texts)]

    def joint(self, hypotheses: Sequence[str], sources: Sequence[str]) -> list[list[int]]:
        """`<s> hypothesis </s></s> source </s>`. What is too long loses the source's end, closing token included."""
        return [row[: self._pair_limit] for row in self._joined(hypotheses, sources)]

    def check_single(self, texts: Iterable[str]) -> None:
        """Warn of what `single` would cut."""
        unsure = [text for text in dict.fromkeys(texts) if _most_tokens(text) > self._text_limit]
        if long := [text for text, row in zip(unsure, self._whole(unsure), strict=True) if len(row) > self._text_limit]:
            warn_of_cut(long, self._text_limit)

    def check_joint(self, hypotheses: Sequence[str], sources: Sequence[str]) -> None:
        """Warn of what `joint` would cut."""
        self.check_single([*hypotheses, *sources])
        limit = self._pair_limit
        unsure = [pair for pair in zip(hypotheses, sources, strict=True) if sum(map(_most_tokens, pair)) > limit]
        rows = self._joined([first for first, _ in unsure], [second for _, second in unsure])
        if long := [first for (first, _), row in zip(unsure, rows, strict=True) if len(row) > limit]:
            warn_of_cut(long, limit)

    def _whole(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))]

    def _joined(self, hypotheses: Sequence[str], sources: Sequence[str]) -> list[list[int]]:
        return [
            [token for token in (*first, self._end, *second[1:]) if token != self.pad]
            for first, second in zip(self.single(hypotheses), self.single(sources), strict=True)
        ]


def _most_tokens(text: str) -> int:
    """A bound that spares ordinary sentences the tokenizer: a token a character, a leading space, and two ends."""
    return len(unicodedata.normalize("NFKD", text)) + 3


def warn_of_cut(texts: Sequence[str], limit: int) -> None:
    warnings.warn(
        f"COMET reads only the first {limit} tokens of an input, so {len(texts)} lost their end, such as "
        f"'{texts[0][:40]}...'. Score shorter segments.",
        stacklevel=3,
    )


def _load(file: Path) -> Tokenizer:
    if file.suffix == ".json":
        return Tokenizer.from_file(str(file))
    from transformers import XLMRobertaTokenizer

    return XLMRobertaTokenizer.from_pretrained(file.parent).backend_tokenizer
