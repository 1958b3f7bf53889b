"""Next-token logits for many rows of tokens at once, reusing the keys and values of any start that was read before."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import torch

from simgym.core.errors import SimgymError
from simgym.llm.attention import PACKED, Packing, Store

_WORTH_SHARING = 48
"""A row with more unread tokens is read on its own first, so that the rows after it can copy a common start."""


class Decoder:
    """Each row in play has one of `size` slots. Which one affects only the time taken."""

    def __init__(self, model: Any, size: int) -> None:
        self.model, self.size = model, size
        self.tokens_read = 0
        self._most_tokens = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._ticks = count(1)
        self.clear()

    def clear(self) -> None:
        """Free the memory. Call it whenever the weights change."""
        self._store = Store(self.size)
        self._held = [np.empty(0, int)] * self.size
        self._used_at = [0] * self.size

    def place(self, rows: Sequence[Sequence[int]]) -> list[int]:
        """A slot for each of at most `size` rows, holding as much of its start as any slot has."""
        arrays = [np.array(row[:-1], int) for row in rows]
        free, slots = set(range(self.size)), {}
        for at, row in enumerate(arrays):
            continued = [slot for slot in free if 0 < len(self._held[slot]) == _shared(self._held[slot], row)]
            if continued:
                slots[at] = max(continued, key=lambda slot: len(self._held[slot]))
                free.remove(slots[at])
        for at, row in enumerate(arrays):
            if at in slots:
                continue
            slot = slots[at] = min(free, key=self._used_at.__getitem__)
            free.remove(slot)
            length, _, source = max((_shared(held, row), one == slot, one) for one, held in enumerate(self._held))
            if length and source != slot:
                with torch.inference_mode():
                    self._store.copy(source, slot, length)
            self._held[slot] = row[:length]
            if len(row) - length > _WORTH_SHARING:
                self.logits([slot], [rows[at][:-1]])
        for slot in slots.values():
            self._used_at[slot] = next(self._ticks)
        return [slots[at] for at in range(len(rows))]

    def release(self, slot: int) -> None:
        """Its row will not be continued, so it is the first to be given to another."""
        self._used_at[slot] = 0

    @torch.inference_mode()
    def logits(self, slots: Sequence[int], rows: Sequence[Sequence[int]]) -> torch.Tensor:
        """`[rows, vocabulary]` in fp32, for the token after each row. Each row has a slot of its own."""
        if self._most_tokens and (longest := max(map(len, rows))) > self._most_tokens:
            raise SimgymError(
                f"A prompt has grown to {longest:,} tokens, and the language model takes {self._most_tokens:,}. "
                "Use fewer examples, shorter sentences or another model."
            )
        arrays = [np.array(row, int) for row in rows]
        stored = [_shared(self._held[slot], row[:-1]) for slot, row in zip(slots, arrays, strict=True)]
        new = [row[old:] for row, old in zip(arrays, stored, strict=True)]
        for slot, row, old in zip(slots, arrays, stored, strict=True):
            self._held[slot] = row[:old]
        device, config = self.model.device, self.model.config.get_text_config()
        packing = Packing(self._store, slots, stored, [len(row) for row in new], device)
        usual, config._attn_implementation = config._attn_implementation, PACKED
        try:
            output = self.model(
                input_ids=torch.from_numpy(np.concatenate(new)).to(device)[None],
                position_ids=packing.positions[None],
                use_cache=False,
                logits_to_keep=packing.last,
                packing=packing,
            )
        finally:
            config._attn_implementation = usual
        for slot, row in zip(slots, arrays, strict=True):
            self._held[slot] = row
        self.tokens_read += sum(map(len, new))
        return output.logits[0].float()

    def check(self) -> None:
        """Refuse a model that packing would change, such as one with recurrent layers."""
        row = list(range(10, 22))
        with torch.inference_mode():
            wanted = self.model(input_ids=torch.tensor([row], device=self.model.device)).logits[0, -1].float()
        probe = Decoder(self.model, 2)
        probe.logits([0, 1], [row[::-1], row[:-1]])
        found = probe.logits([0, 1], [[*row[::-1], 10], row])[1]
        tolerance = 1e-3 if self.model.dtype == torch.float32 else 0.1
        if not (found - wanted).abs().max() <= tolerance * (wanted.max() - wanted.min()):
            raise ValueError("its layers are not plain attention, which batched decoding needs")


def _shared(one: np.ndarray, other: np.ndarray) -> int:
    """The length of the common start."""
    length = min(len(one), len(other))
    differs = one[:length] != other[:length]
    return int(differs.argmax()) if differs.any() else length
