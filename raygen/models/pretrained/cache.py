"""A key-value cache that the beams of an input share, and the attention that reads it.

Each input has one row of *slots*. Every step fills a slot for each beam, and a beam sees only its
ancestors' slots, by a mask: so reordering beams copies no keys, and a prompt is stored once.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import AttentionInterface, AttentionMaskInterface, Cache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from raygen.decoding.interfaces import by_parent, kept_rows

ATTENTION = "raygen"

_STEPS_BETWEEN_COMPACTIONS = 8


class SharedCache(Cache):
    def __init__(self, real: Tensor) -> None:
        """`real` [inputs, length] says which of the first tokens to be fed are not padding."""
        super().__init__(layers=[])
        self.visible = real.unsqueeze(1)  # [inputs, beams, slots]
        self.positions = (real.cumsum(dim=1) - 1).clamp(min=0)  # [inputs, slots]
        self.length = 0  # the length of the stored prefixes, padding included
        self._stores: list[Tensor] = []  # for each layer, [2, inputs, heads, capacity, size]

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.length

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """Takes [inputs * beams, heads, tokens, size], and gives [inputs, heads, slots, size]."""
        inputs, slots = self.positions.shape
        if layer_idx == len(self._stores):
            self._stores.append(torch.stack([key_states, value_states]))
            return key_states, value_states
        store = self._stores[layer_idx][:, :, :, :slots]
        for kept, new in zip(store, (key_states, value_states), strict=True):
            by_head = new.unflatten(0, (inputs, -1)).transpose(1, 2)
            kept[:, :, -by_head.size(2) * new.size(2) :].unflatten(2, by_head.shape[2:4]).copy_(
                by_head
            )
        return store[0], store[1]

    def extend(self, parents: Tensor, positions: Tensor) -> Tensor:
        """Give each beam slots for tokens at `positions` [inputs, tokens], and return their mask.

        Only its first token is seen by later steps. The mask is [inputs, 1, beams * tokens, slots].
        """
        (inputs, beams), tokens = parents.shape, positions.size(1)
        self.visible = by_parent(self.visible, parents)
        if self.visible.size(2) + beams * tokens > self._stores[0].size(3):
            self._compact(_STEPS_BETWEEN_COMPACTIONS * beams * tokens)
        earlier = torch.ones(tokens, tokens, device=parents.device).tril()
        own = torch.kron(torch.eye(beams, device=parents.device), earlier).bool()
        seen = self.visible.repeat_interleave(tokens, dim=1)
        mask = torch.cat([seen, own.expand(inputs, -1, -1)], dim=2)
        self.visible = mask[:, ::tokens]
        self.positions = torch.cat([self.positions, positions.repeat(1, beams)], dim=1)
        return mask.unsqueeze(1)

    def keep(self, inputs: Tensor) -> None:
        self.visible, self.positions = self.visible[inputs], self.positions[inputs]
        self._stores = kept_rows(self._stores, inputs, dim=1)

    def _compact(self, room: int) -> None:
        """Drop the slots that no live beam descends from, and make `room` for new ones."""
        live = self.visible.any(dim=1)
        order = (~live).byte().argsort(dim=1, stable=True)[:, : int(live.sum(dim=1).max())]
        self.positions = self.positions.gather(1, order)
        self.visible = self.visible.gather(
            2, order.unsqueeze(1).expand(-1, self.visible.size(1), -1)
        )
        order = pad(order, (0, room))
        for at, store in enumerate(self._stores):
            _, inputs, heads, capacity, size = store.shape
            starts = capacity * torch.arange(2 * inputs * heads, device=order.device)
            rows = starts.view(2, inputs, heads, 1) + order.unsqueeze(1)
            compacted = store.reshape(-1, size).index_select(0, rows.flatten())
            self._stores[at] = compacted.view(*rows.shape, size)


class SourceLayer(DynamicLayer):
    """The keys and values of an encoder's output, laid out as attention reads them.

    A CPU multiplies a few queries by many keys more quickly if the keys are stored transposed.
    """

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        self.keys = key_states.mT.contiguous().mT if key_states.is_cpu else key_states.contiguous()
        self.values = value_states.contiguous()
        self.is_initialized = True
        return self.keys, self.values


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Treat the beams of an input as query positions of one sequence, so that they share keys."""
    rows, heads, tokens, _ = query.shape
    positions = options.pop("slot_positions", None)
    if positions is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    assert mask is not None
    if (bias := options.pop("position_bias", None)) is not None and module.is_causal:
        # T5's bias is indexed by position, not by slot. In cross-attention it is zero.
        mask = torch.where(
            mask, bias[0, :, 0][:, positions].transpose(0, 1).unsqueeze(2), -torch.inf
        )
    query = query.unflatten(0, (len(key), -1)).transpose(1, 2).flatten(2, 3)
    if key.stride(3) == 1:
        output, _ = sdpa_attention_forward(module, query, key, value, mask, **options)
    else:
        output = _attend_to_source(query, key, value, mask, options.get("scaling"))
    return output.reshape(rows, tokens, heads, -1), None


def _attend_to_source(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float | None
) -> Tensor:
    """For transposed keys, which fused attention cannot read; [inputs, queries, heads, size]."""
    inputs, heads, queries, size = query.shape
    scores = query.reshape(inputs, key.size(1), -1, size) @ key.mT  # heads may share their keys
    scores = torch.where(mask, 0.0, -torch.inf).add(scores, alpha=scale or size**-0.5)
    output = scores.softmax(dim=3).to(value.dtype) @ value
    return output.view(inputs, heads, queries, -1).transpose(1, 2)


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
