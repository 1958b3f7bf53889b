"""Decoding from committed output: the next word, the rest, short ways to finish, or a suffix's effect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simgym.core.errors import SimgymError
from simgym.core.text import CLOSING_MARKS
from simgym.translators.base import Guess, State
from simgym.translators.divergence import EOS
from simgym.translators.engines import Decoding, Engine, Tokens, kernels
from simgym.translators.vocabulary import Kind, Vocabulary

_ANY = Kind.WORD_START | Kind.MARK | Kind.INNER | Kind.END
_SILENT = CLOSING_MARKS + " "
_WORD_TOKENS = 16  # A word that runs on past this many tokens is committed as it stands.
_BEAMS = 3
_LETTER_COST = 0.1  # The length penalty, in nats per character.
_MARGIN = 3.0  # A rendering this many nats less likely than the likeliest is not trusted.


@dataclass(slots=True)
class _Row:
    state: int
    tokens_left: int
    continues: bool
    """Whether output stands before it."""
    text: str = ""
    log_prob: float = 0.0
    attention: list[np.ndarray] = field(default_factory=list)
    at_model_limit: bool = False
    """Whether `tokens_left` is all that the model can take, and not the guard against loops."""


class _Beam(NamedTuple):
    row: _Row
    parent: int
    token: int


class Search:
    def __init__(self, engine: Engine, vocabulary: Vocabulary) -> None:
        self._engine, self._vocabulary = engine, vocabulary
        self._inner = np.flatnonzero(vocabulary.kinds == Kind.INNER)
        self._bars: dict[int, np.ndarray] = {}

    def next_words(self, states: Sequence[State]) -> list[Guess]:
        """Greedy, up to the token after the word: only that shows that the word is whole."""
        decoding, rows, word_starts = self._start(states)
        vocabulary, every_row = self._vocabulary, rows
        firsts: list[tuple[float, ...]] = []
        is_last = [False] * len(states)
        for step in range(_WORD_TOKENS):
            tokens, scores, log_totals, entropies = self._best(decoding, rows, 2)
            if step == 0:
                stops = np.exp(decoding.logits[:, vocabulary.end] - log_totals)
                firsts = np.column_stack([np.exp(scores), entropies, stops]).round(4).tolist()
            going = []
            for at, (row, token) in enumerate(zip(rows, tokens[:, 0].tolist(), strict=True)):
                piece, has_word = vocabulary.piece(token), bool(row.text.strip(_SILENT))
                if token == vocabulary.end or (has_word and piece.startswith(" ")):
                    is_last[row.state] = has_word and token == vocabulary.end
                    continue
                row.text += piece
                row.tokens_left -= 1
                if piece.strip(_SILENT):
                    row.attention.append(decoding.attention[at])
                if piece.strip(_SILENT) or not has_word:
                    row.log_prob += scores[at, 0]
                if row.tokens_left > 0 and (vocabulary.spaced or not row.attention) and step + 1 < _WORD_TOKENS:
                    going.append(at)
            if not going:
                break
            rows = [rows[at] for at in going]
            decoding.advance(going, tokens[going, 0].tolist())
        decoding.close()
        return [self._guess(*parts) for parts in zip(every_row, firsts, is_last, word_starts, strict=True)]

    def complete(self, states: Sequence[State]) -> list[str]:
        decoding, rows, _ = self._start(states)
        every_row = rows
        while rows:
            tokens = self._best(decoding, rows, 1)[0][:, 0].tolist()
            for row, token in zip(rows, tokens, strict=True):
                row.text += self._vocabulary.piece(token)
                if token != self._vocabulary.end and row.tokens_left <= 1 and row.at_model_limit:
                    most = self._vocabulary.max_tokens
                    raise SimgymError(
                        f"A translation is longer than the translator's {most} tokens. Split its sentence."
                    )
                row.tokens_left = 0 if token == self._vocabulary.end else row.tokens_left - 1
            going = [at for at, row in enumerate(rows) if row.tokens_left > 0]
            if rows := [rows[at] for at in going]:
                decoding.advance(going, [tokens[at] for at in going])
        decoding.close()
        return [self._text(row) for row in every_row]

    def shorten(self, states: Sequence[State]) -> list[tuple[str, ...]]:
        """Beam search with a cost per character. Gives the finished beams that are nearly as likely as the best."""
        decoding, rows, _ = self._start(states)
        finished: list[list[_Row]] = [[] for _ in states]
        while rows:
            tokens, scores, _, _ = self._best(decoding, rows, _BEAMS)
            grown: dict[int, list[_Beam]] = {}
            for at, row in enumerate(rows):
                for token, score in zip(tokens[at].tolist(), scores[at].tolist(), strict=True):
                    text = row.text + self._vocabulary.piece(token)
                    longer = _Row(row.state, row.tokens_left - 1, row.continues, text, row.log_prob + score)
                    grown.setdefault(row.state, []).append(_Beam(longer, at, token))
            going = []
            for state, beams in grown.items():
                beams.sort(key=lambda beam: _LETTER_COST * len(beam.row.text) - beam.row.log_prob)
                bar = max(row.log_prob for row in [*finished[state], *(beam.row for beam in beams)]) - _MARGIN
                for beam in [beam for beam in beams if beam.row.log_prob >= bar][:_BEAMS]:
                    if beam.token == self._vocabulary.end:
                        finished[state].append(beam.row)
                    elif beam.row.tokens_left > 0:
                        going.append(beam)
            if rows := [beam.row for beam in going]:
                decoding.advance([beam.parent for beam in going], [beam.token for beam in going])
        decoding.close()
        bars = [max((row.log_prob for row in ended), default=0.0) - _MARGIN for ended in finished]
        return [
            tuple(dict.fromkeys(self._text(row) for row in ended if row.log_prob >= bar))
            for ended, bar in zip(finished, bars, strict=True)
        ]

    def divergences(self, states: Sequence[State], suffixes: Sequence[str]) -> list[float]:
        """Decode each next word as `next_words` does, beside a twin row with the suffix, fed the same tokens."""
        vocabulary = self._vocabulary
        twins = [
            vocabulary.source(source)[0][:-1]
            if suffix == EOS
            else vocabulary.source((*source, *suffix.removesuffix(EOS).split()))[0]
            for (source, _), suffix in zip(states, (suffix.strip() for suffix in suffixes), strict=True)
        ]
        decoding, rows, _ = self._start(states, twins)
        largest = [0.0] * len(states)
        for step in range(_WORD_TOKENS):
            going, tokens = [], []
            for at, row in enumerate(rows):
                has_word = bool(row.text.strip(_SILENT))
                logits = decoding.logits[[at, len(rows) + at]] + self._barred(self._allowed(row))
                token = int(logits[0].argmax())
                distance = _cosine_distance(logits, self._inner if has_word else None)
                largest[row.state] = max(largest[row.state], distance)
                piece = vocabulary.piece(token)
                if token == vocabulary.end or (has_word and piece.startswith(" ")):
                    continue
                row.text += piece
                row.tokens_left -= 1
                if row.tokens_left > 0 and (vocabulary.spaced or not piece.strip(_SILENT)) and step + 1 < _WORD_TOKENS:
                    going.append(at)
                    tokens.append(token)
            if not going:
                break
            decoding.advance([*going, *(len(rows) + at for at in going)], tokens * 2)
            rows = [rows[at] for at in going]
        decoding.close()
        return [round(value, 5) for value in largest]

    def _barred(self, allowed: int) -> np.ndarray:
        """−∞ on each token whose kind has no bit of `allowed`."""
        if allowed not in self._bars:
            self._bars[allowed] = np.where(self._vocabulary.kinds & allowed, 0, -np.inf).astype(np.float32)
        return self._bars[allowed]

    def _start(
        self, states: Sequence[State], twins: Sequence[Tokens] = ()
    ) -> tuple[Decoding, list[_Row], list[list[int]]]:
        """`twins` are other sources for the same states. Their rows of the decoding follow those of the states."""
        vocabulary = self._vocabulary
        sources, word_starts = zip(*(vocabulary.source(state.source) for state in states), strict=True)
        prefixes = [vocabulary.prefix(state.output) for state in states]
        # Far more tokens than a translation needs: the limit only stops a model that loops.
        limits = [
            max(3 * (starts[-1] - starts[0]) + 10, len(prefix) + 1)
            for starts, prefix in zip(word_starts, prefixes, strict=True)
        ]
        most = vocabulary.max_tokens
        rows = [
            _Row(at, min(limit, most) - len(prefix), bool(state.output), at_model_limit=limit >= most)
            for at, (state, prefix, limit) in enumerate(zip(states, prefixes, limits, strict=True))
        ]
        return self._engine.start([*sources, *twins], prefixes * (2 if twins else 1)), rows, list(word_starts)

    def _best(self, decoding: Decoding, rows: Sequence[_Row], count: int) -> tuple[np.ndarray, ...]:
        allowed = np.array([self._allowed(row) for row in rows], np.uint8)
        return kernels.best_tokens(decoding.logits, self._vocabulary.kinds, allowed, count)

    def _allowed(self, row: _Row) -> int:
        """A committed word cannot grow, and only one run of punctuation may close it."""
        if not (self._vocabulary.spaced and row.continues) or " " in row.text:
            return _ANY
        return Kind.WORD_START | Kind.END | (0 if row.text else Kind.MARK)

    def _text(self, row: _Row) -> str:
        return row.text.rstrip() if row.continues and not self._vocabulary.spaced else row.text.strip()

    def _guess(self, row: _Row, first: Sequence[float], is_last: bool, word_starts: Sequence[int]) -> Guess:
        top_prob, second_prob, entropy, stop_prob = first
        if not row.attention:
            return Guess("", top_prob, second_prob, entropy, stop_prob, 0.0, False, ())
        on_tokens = (sum(row.attention[1:], row.attention[0]) / len(row.attention)).tolist()
        attention = tuple(round(sum(on_tokens[start:end]), 4) for start, end in pairwise(word_starts))
        # Punctuation after the word waits for the next one: a model ends every prefix with a full stop.
        text = self._text(row).rstrip(_SILENT)
        return Guess(
            text, top_prob, second_prob, entropy, stop_prob, round(math.exp(row.log_prob), 4), is_last, attention
        )


def _cosine_distance(logits: np.ndarray, inner: np.ndarray | None) -> float:
    """Between the softmaxes of two rows. With `inner`, all other tokens are one outcome: the word ends.

    How it ends is the next word's matter, and would always differ: a model ends every prefix with a full stop.
    """
    # The cosine ignores scale, so nothing is normalised. The floor keeps products clear of slow denormal numbers.
    shares = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
    if inner is not None:
        going_on = shares[:, inner]
        shares = np.column_stack([going_on, shares.sum(axis=1) - going_on.sum(axis=1)])
    one, other = shares
    return max(0.0, 1 - float((one * other).sum()) / math.sqrt(float((one * one).sum()) * float((other * other).sum())))
