"""Attention for tokens of many dialogues packed into one row, each against its own stored keys and values."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

PACKED = "simgym-packed"
_GATHER_UP_TO = 96
"""On a CPU, copying longer rows into a batch costs more than a call for each."""


class Store:
    """Keys and values by layer, each `[slots, heads, capacity, width]`."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._layers: dict[int, list[torch.Tensor]] = {}

    def layer(self, number: int, like: Sequence[torch.Tensor], length: int) -> list[torch.Tensor]:
        held = self._layers.get(number, [])
        if not held or held[0].shape[2] < length:
            capacity = (length * 5 // 4 // 32 + 1) * 32
            grown = [like[1].new_zeros(self._slots, new.shape[1], capacity, new.shape[3]) for new in like]
            for old, new in zip(held, grown, strict=False):
                new[:, :, : old.shape[2]] = old
            held = self._layers[number] = grown
        return held

    def copy(self, source: int, target: int, length: int) -> None:
        for pair in self._layers.values():
            for tensor in pair:
                tensor[target, :, :length] = tensor[source, :, :length]


class Packing:
    """One forward pass: per row, its slot, how many of its tokens are stored, and how many are new."""

    def __init__(
        self, store: Store, slots: Sequence[int], stored: Sequence[int], new: Sequence[int], device: torch.device
    ) -> None:
        self._store, self._device = store, device
        self._rows = list(zip(slots, stored, new, strict=True))
        self._starts = [0, *accumulate(new)]
        self._longest = max(old + count for _, old, count in self._rows)
        self._slots = torch.tensor(slots, device=device)
        places = [(row, at, old + at) for row, (_, old, count) in enumerate(self._rows) for at in range(count)]
        self._row_of, self._offset, self.positions = torch.tensor(places, device=device).T
        self._slot_of = self._slots[self._row_of]
        self.last = torch.tensor(self._starts[1:], device=device) - 1
        self._masks: dict[tuple[int | None, int | None], torch.Tensor] = {}

    def attend(
        self, layer: int, query: torch.Tensor, new: Sequence[torch.Tensor], scale: float | None, window: int | None
    ) -> torch.Tensor:
        """`[1, heads, tokens, width]` in, `[1, tokens, heads, width]` out."""
        keys, values = self._store.layer(layer, new, self._longest)
        for held, added in zip((keys, values), new, strict=True):
            held[self._slot_of, :, self.positions] = added[0].transpose(0, 1).to(held.dtype)
        query = query.to(keys.dtype)
        attention: Any = partial(scaled_dot_product_attention, scale=scale, enable_gqa=True)
        if self._device.type != "cpu" or self._longest <= _GATHER_UP_TO:
            gathered = [held[:, :, : self._longest].index_select(0, self._slots) for held in (keys, values)]
            found = attention(query[0][:, self._padded].transpose(0, 1), *gathered, self._mask(None, window))
            return found[self._row_of, :, self._offset][None]
        parts = []
        for row, (slot, old, count) in enumerate(self._rows):
            own = [held[slot : slot + 1, :, : old + count] for held in (keys, values)]
            mask = None if count == 1 and window is None else self._mask(row, window)
            parts.append(attention(query[:, :, self._starts[row] : self._starts[row + 1]], *own, mask))
        return torch.cat(parts, 2).transpose(1, 2)

    @cached_property
    def _padded(self) -> torch.Tensor:
        """`[rows, most new tokens]`: the place of each in the pack. A short row repeats its last."""
        steps = torch.arange(max(count for _, _, count in self._rows), device=self._device)
        return torch.minimum(torch.tensor(self._starts[:-1], device=self._device)[:, None] + steps, self.last[:, None])

    def _mask(self, row: int | None, window: int | None) -> torch.Tensor:
        """Which stored tokens each new one sees: of one row, or of all as padded."""
        if (row, window) not in self._masks:
            if row is None:
                positions, length = self.positions[self._padded][:, None], self._longest
            else:
                positions, length = self.positions[self._starts[row] : self._starts[row + 1]], sum(self._rows[row][1:])
            behind = positions[..., None] - torch.arange(length, device=self._device)
            self._masks[row, window] = (behind >= 0) & (behind < (window or length))
        return self._masks[row, window]


def _packed_attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, packing: Packing, **given: Any
) -> tuple[torch.Tensor, None]:
    found = packing.attend(module.layer_idx, query, (key, value), given.get("scaling"), given.get("sliding_window"))
    return found.to(query.dtype), None


AttentionInterface.register(PACKED, _packed_attention)
