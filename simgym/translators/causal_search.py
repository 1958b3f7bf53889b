"""Greedy decoding with a causal language model, from committed output: the next word, the rest, or a suffix's effect.

Words end where they do in `search`. Here the logits stay on their device, and a token may be part of a character.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from simgym.core.episode import output_cap
from simgym.core.errors import SimgymError
from simgym.core.text import CHARACTER_LANGUAGES, CLOSING_MARKS, split_units
from simgym.llm.dialogue import Ask, Dialogue
from simgym.llm.scribe import Scribe
from simgym.llm.watching import Head, WatchedDecoder
from simgym.translators.base import Guess, State
from simgym.translators.causal_heads import on_words
from simgym.translators.causal_prompt import UNFINISHED, Prompt, Prompter
from simgym.translators.divergence import EOS
from simgym.translators.vocabulary import Kind, _kind

_ANY = Kind.WORD_START | Kind.MARK | Kind.INNER | Kind.END
_BARRED = re.compile(r"[^\S ]|[\x00-\x1f\x7f]|\S ")
"""White space but for leading spaces, which would end a word unseen, and control codes."""
_BROKEN = "\ufffd"
_SILENT = CLOSING_MARKS + " "
_WORD_TOKENS = 32  # A word that runs on past this many tokens is committed as it stands.
_TOKENS_A_UNIT = 8


@dataclass(slots=True)
class _Row:
    state: State
    prompt: Prompt
    twin: Prompt | None = None
    """The same state with a suffix. It is fed the same tokens."""
    written: list[int] = field(default_factory=list)
    text: str = ""
    first: Sequence[float] = ()
    log_prob: float = 0.0
    attention: list[np.ndarray] = field(default_factory=list)
    is_last: bool = False
    divergence: float = 0.0

    @property
    def has_word(self) -> bool:
        return bool(self.text.strip(_SILENT))


_Step = Callable[[list[_Row], torch.Tensor], list[bool]]
"""Takes rows and their log-probabilities, with those of any twins after them, and says which rows go on."""


class CausalSearch:
    """At most half of the decoder's slots are in play. The others keep the batch before, which often comes again."""

    def __init__(self, decoder: WatchedDecoder, scribe: Scribe, prompter: Prompter, heads: Sequence[Head]) -> None:
        self._decoder, self._scribe, self._prompter, self._heads = decoder, scribe, prompter, heads
        self._spaced = prompter.lang not in CHARACTER_LANGUAGES
        model, tokenizer = decoder.model, scribe.tokenizer
        # Some tokenizers drop the space before a text's first word, so all text is decoded after this token.
        self._anchor = scribe.encode("a")[-1]
        self._skip = len(scribe.decode([self._anchor]))
        size = model.get_output_embeddings().weight.shape[0]
        pairs = [[self._anchor, token] for token in range(min(size, len(tokenizer)))]
        pieces = [text[self._skip :] for text in tokenizer.batch_decode(pairs, clean_up_tokenization_spaces=False)]
        self._end = scribe.stop(Ask(Dialogue(), ""))
        special = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
        self._kinds = [0 if token in special or _BARRED.search(one) else _kind(one) for token, one in enumerate(pieces)]
        self._kinds += [0] * (size - len(pieces))
        self._kinds[self._end] = Kind.END
        self._kind_bits = torch.tensor(self._kinds, dtype=torch.uint8, device=model.device)
        # A model that would start a second line has finished its translation.
        line_ends = (token for token, piece in enumerate(pieces) if piece.isspace() and "\n" in piece)
        self._ends = torch.tensor(sorted({self._end, tokenizer.eos_token_id, *line_ends}), device=model.device)

    def next_words(self, states: Sequence[State]) -> list[Guess]:
        rows = [_Row(state, self._prompter(state)) for state in states]
        self._decode(rows, self._guess_step)
        return [self._guess(row) for row in rows]

    def complete(self, states: Sequence[State], note: str = "") -> list[str]:
        rows = [_Row(state, self._prompter(state, note)) for state in states]
        self._decode(rows, self._completion_step)
        return [self._text(row) for row in rows]

    def divergences(self, asked: Sequence[tuple[State, str]]) -> list[float]:
        rows = [_Row(state, self._prompter(state), self._twin(state, suffix.strip())) for state, suffix in asked]
        self._decode(rows, self._divergence_step)
        return [round(row.divergence, 5) for row in rows]

    def _twin(self, state: State, suffix: str) -> Prompt:
        """A chat has no end token that could be left out, so the source is left open in words."""
        if suffix == EOS:
            return self._prompter(state, UNFINISHED)
        return self._prompter(State((*state.source, *suffix.removesuffix(EOS).split()), state.output))

    @torch.inference_mode()
    def _decode(self, every_row: Sequence[_Row], step: _Step) -> None:
        copies = 2 if every_row and every_row[0].twin else 1
        size = max(1, self._decoder.size // 2 // copies)
        for start in range(0, len(every_row), size):
            rows = list(every_row[start : start + size])
            slots = self._decoder.place(_inputs(rows))
            while rows:
                logits = self._decoder.logits(slots, _inputs(rows))
                going = step(rows, self._log_probs(logits, [self._allowed(row) for row in rows] * copies))
                rows = [row for row, goes in zip(rows, going, strict=True) if goes]
                slots = [slot for slot, goes in zip(slots, going * copies, strict=True) if goes]

    def _log_probs(self, logits: torch.Tensor, allowed: Sequence[int]) -> torch.Tensor:
        """Over the tokens of each row's allowed kinds. All ways to stop count as one token."""
        logits[:, self._end] = logits[:, self._ends].logsumexp(1)
        bits = torch.tensor(allowed, dtype=torch.uint8, device=logits.device)
        log_probs = logits.masked_fill((self._kind_bits & bits[:, None]) == 0, -torch.inf).log_softmax(1)
        if log_probs[:, self._end].isnan().any():
            raise SimgymError("The translator's output is not finite. Try precision=fp32, or other weights.")
        return log_probs

    def _allowed(self, row: _Row) -> int:
        if self._spaced and row.state.output and " " not in row.text:
            return Kind.WORD_START | Kind.END | (0 if row.text else Kind.MARK)
        return _ANY

    def _guess_step(self, rows: list[_Row], log_probs: torch.Tensor) -> list[bool]:
        scores, tokens = log_probs.topk(2)
        if not rows[0].first:
            probs = log_probs.exp()
            firsts = torch.column_stack([scores.exp(), torch.special.entr(probs).sum(1), probs[:, self._end]])
            for row, first in zip(rows, firsts.tolist(), strict=True):
                row.first = [round(value, 4) for value in first]
        attention = self._decoder.attention(self._heads).mean(1).cpu().numpy()
        going = []
        for row, token, score, weights in zip(
            rows, tokens[:, 0].tolist(), scores[:, 0].tolist(), attention, strict=True
        ):
            had_word, count = row.has_word, len(row.written)
            going.append(self._grow_word(row, token))
            spoken = len(row.written) > count and bool(self._decoded([token]).strip(_SILENT))
            if spoken:
                row.attention.append(on_words(weights, row.prompt, len(row.state.source)))
            if spoken or not had_word:
                row.log_prob += score
        return going

    def _divergence_step(self, rows: list[_Row], log_probs: torch.Tensor) -> list[bool]:
        """Within a word, all tokens but those that continue it are one outcome: it ends."""
        probs = log_probs.clamp(min=-40).exp()
        within = torch.tensor([self._spaced and row.has_word for row in rows] * 2, device=probs.device)
        ending = within[:, None] & (self._kind_bits != Kind.INNER)
        outcomes = torch.column_stack([probs * ~ending, (probs * ending).sum(1)])
        distances = 1 - torch.cosine_similarity(outcomes[: len(rows)], outcomes[len(rows) :])
        for row, distance in zip(rows, distances.tolist(), strict=True):
            row.divergence = max(row.divergence, distance)
        tokens = log_probs[: len(rows)].argmax(1).tolist()
        return [self._grow_word(row, token) for row, token in zip(rows, tokens, strict=True)]

    def _completion_step(self, rows: list[_Row], log_probs: torch.Tensor) -> list[bool]:
        """A model that loops is stopped just past the output cap for the state's words."""
        going, lang = [], self._prompter.lang
        for row, token in zip(rows, log_probs.argmax(1).tolist(), strict=True):
            if token != self._end:
                self._write(row, token)
            room = max(1, output_cap(len(row.state.source), lang) - len(split_units(row.state.output, lang)))
            fits = len(split_units(row.text, lang)) <= room and len(row.written) < _WORD_TOKENS + _TOKENS_A_UNIT * room
            going.append(token != self._end and fits)
        return going

    def _grow_word(self, row: _Row, token: int) -> bool:
        """Whether the word may go on. In spaced text, only the token after a word shows that it is whole."""
        if token == self._end or (self._spaced and row.has_word and self._kinds[token] == Kind.WORD_START):
            row.is_last = self._spaced and row.has_word and token == self._end
            return False
        self._write(row, token)
        is_open = self._spaced or not row.has_word or row.text.endswith(_BROKEN)
        return is_open and len(row.written) < _WORD_TOKENS

    def _write(self, row: _Row, token: int) -> None:
        row.written.append(token)
        row.text = self._decoded(row.written)

    def _decoded(self, tokens: Sequence[int]) -> str:
        return self._scribe.decode([self._anchor, *tokens])[self._skip :]

    def _text(self, row: _Row) -> str:
        """Without bytes that never became a character."""
        text = row.text.replace(_BROKEN, "")
        return text.rstrip() if row.state.output and not self._spaced else text.strip()

    def _guess(self, row: _Row) -> Guess:
        top_prob, second_prob, entropy, stop_prob = row.first
        if not (text := self._text(row).rstrip(_SILENT)):
            return Guess("", top_prob, second_prob, entropy, stop_prob, 0.0, False, ())
        attention = tuple(round(share, 4) for share in np.mean(row.attention, axis=0).tolist())
        word_prob = round(math.exp(row.log_prob), 4)
        return Guess(text, top_prob, second_prob, entropy, stop_prob, word_prob, row.is_last, attention)


def _inputs(rows: Sequence[_Row]) -> list[list[int]]:
    twins = [row.twin.tokens + row.written for row in rows if row.twin]
    return [*(row.prompt.tokens + row.written for row in rows), *twins]
