"""The local backend: a transformers model that decodes many replies at once, each within its options."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveInt

from simgym.core.errors import SimgymError
from simgym.llm.decoder import Decoder
from simgym.llm.dialogue import Ask
from simgym.llm.grammar import Reply
from simgym.llm.scribe import Scribe
from simgym.llm.weights import Precision, load_llm


class LocalBackend:
    """Greedy, unless `temperature` is above 0."""

    def __init__(self, model: Any, tokenizer: Any, signature: str, batch_size: int | None = None) -> None:
        self.signature, self.temperature = signature, 0.0
        self.batch_size = batch_size or (32 if model.device.type == "cpu" else 64)
        self.scribe, self.decoder = Scribe(tokenizer), Decoder(model, self.batch_size)
        size = model.get_output_embeddings().weight.shape[0]
        texts = tokenizer.batch_decode([[token] for token in range(min(size, len(tokenizer)))])
        texts += [""] * (size - len(texts))
        special = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
        plain = torch.tensor([token not in special and token < len(tokenizer) for token in range(size)])
        breaks = torch.tensor([text.splitlines() not in ([], [text]) for text in texts])
        self._text = torch.stack([torch.zeros_like(plain), plain & ~breaks, plain]).to(model.device)
        """The tokens allowed as free text: none, those of one line, all."""
        blank = torch.tensor([text.isspace() for text in texts])
        self._line_ends = (plain & breaks & blank).nonzero()[:, 0].to(model.device)

    def reply(self, asks: Sequence[Ask]) -> list[str]:
        replies = [Reply(ask, self.scribe) for ask in asks]
        waiting = [reply for reply in replies if not reply.done]
        for start in range(0, len(waiting), self.batch_size):
            self._finish(waiting[start : start + self.batch_size])
        return [reply.text for reply in replies]

    def _finish(self, replies: list[Reply]) -> None:
        slots = dict(zip(replies, self.decoder.place([one.ask.dialogue.tokens for one in replies]), strict=True))
        while replies:
            logits = self.decoder.logits([slots[one] for one in replies], [one.ask.dialogue.tokens for one in replies])
            for reply, token in zip(replies, self._choose(replies, logits), strict=True):
                reply.take(token)
                if reply.done and reply.ask.last:
                    self.decoder.release(slots[reply])
            replies = [reply for reply in replies if not reply.done]

    @torch.inference_mode()
    def _choose(self, replies: Sequence[Reply], logits: torch.Tensor) -> list[int]:
        if not logits.isfinite().any(1).all() or logits.isnan().any():
            raise SimgymError("The language model's output is not finite. Try precision=fp32, or other weights.")
        allowed = self._text[[0 if not reply.free else 1 if reply.ask.options else 2 for reply in replies]]
        fixed = [(row, token) for row, reply in enumerate(replies) for token in reply.fixed]
        allowed[[row for row, _ in fixed], [token for _, token in fixed]] = True
        # A chat model that would start a second line has finished its move.
        if rows := [row for row, reply in enumerate(replies) if reply.ask.options and reply.ask.dialogue.chat]:
            stop = replies[rows[0]].stop
            logits[rows, stop] = logits[rows, stop].logaddexp(logits[:, self._line_ends][rows].logsumexp(1))
        logits = logits.masked_fill(~allowed, -torch.inf)
        if self.temperature:
            return torch.multinomial((logits / self.temperature).softmax(1), 1)[:, 0].tolist()
        return logits.argmax(1).tolist()


def load_local(
    name: str, precision: Precision = "auto", batch_size: PositiveInt | None = None, device: str = "auto"
) -> LocalBackend:
    weights = load_llm(name, precision, device)
    return LocalBackend(weights.model, weights.tokenizer, f"{weights.name}:{weights.precision}", batch_size)
