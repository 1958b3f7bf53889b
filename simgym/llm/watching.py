"""A decoder that also tells where each row's last token looked."""

from collections.abc import Sequence
from typing import Any

import torch

from simgym.llm.attention import Packing
from simgym.llm.decoder import Decoder

Head = tuple[int, int]
"""A layer and one of its query heads."""


class _Recorder:
    """Takes a packing's place in a forward pass, and keeps the query of each row's last token."""

    def __init__(self, packing: Packing) -> None:
        self._packing = packing
        self.layers: dict[int, tuple[torch.Tensor, int | None]] = {}

    def attend(
        self, layer: int, query: torch.Tensor, new: Sequence[torch.Tensor], scale: float | None, window: int | None
    ) -> torch.Tensor:
        self.layers[layer] = query[0][:, self._packing.last].float() * (scale or query.shape[3] ** -0.5), window
        return self._packing.attend(layer, query, new, scale, window)


class WatchedDecoder(Decoder):
    def logits(self, slots: Sequence[int], rows: Sequence[Sequence[int]]) -> torch.Tensor:
        def record(_: Any, arguments: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            self._recorder = _Recorder(named["packing"])
            return arguments, named | {"packing": self._recorder}

        self._slots, self._lengths = list(slots), [len(row) for row in rows]
        with self.model.register_forward_pre_hook(record, with_kwargs=True):
            return super().logits(slots, rows)

    @property
    def heads(self) -> list[Head]:
        """All that the model has, known once it has run."""
        return [(layer, head) for layer, (query, _) in self._recorder.layers.items() for head in range(len(query))]

    @torch.inference_mode()
    def attention(self, heads: Sequence[Head]) -> torch.Tensor:
        """`[rows, heads, tokens]`: the attention weights of the last token of each row that `logits` was just given."""
        lengths = torch.tensor(self._lengths, device=self.model.device)
        slots = torch.tensor(self._slots, device=lengths.device)
        behind = lengths[:, None] - 1 - torch.arange(longest := max(self._lengths), device=lengths.device)
        weights = []
        for layer, head in heads:
            query, window = self._recorder.layers[layer]
            keys = self._store.layer(layer, (), longest)[0]
            own = keys[slots, head * keys.shape[1] // len(query), :longest].float()
            scores = torch.einsum("rw,rtw->rt", query[head], own)
            weights.append(scores.masked_fill((behind < 0) | (behind >= (window or longest)), -torch.inf).softmax(1))
        return torch.stack(weights, 1)
