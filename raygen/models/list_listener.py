"""The listener of entity lists: a BiLSTM that names each entity from the words around it.

It reads the text with `ENTITY` in place of every mention, so it cannot just copy.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from raygen.decoding.interfaces import Tokens
from raygen.models.linear import Linear
from raygen.models.list_decoder import ENTITY, Entities, ListShape, at_entity, padded_entities
from raygen.models.recurrent import BothWays
from raygen.models.shape import padded


class ListListener(nn.Module):
    kind = "list-listener"

    def __init__(self, config: ListShape) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.words = nn.Embedding(config.vocabulary, width)
        self.encoder = BothWays(width, width)
        # One classifier for each of the leading fields of `Entity`: its type and its mention.
        self.heads = nn.ModuleList(Linear(2 * width, count) for count in config.features)
        self.dropout = nn.Dropout(config.dropout)

    def score(self, inputs: Sequence[Entities], texts: Sequence[Tokens]) -> Tensor:
        """log L(list | text) for each pair, [pairs]."""
        tokens, real = padded(texts, self.words.weight.device)
        is_entity = tokens == ENTITY
        states = self.dropout(self.encoder(self.dropout(self.words(tokens)), real)[is_entity])

        listed = padded_entities(inputs, tokens.device)
        wanted = at_entity(listed, is_entity.cumsum(dim=1) - 1)[is_entity]
        losses = sum(
            nn.functional.cross_entropy(head(states), wanted[:, field], reduction="none")
            for field, head in enumerate(self.heads)
        )
        totals = torch.zeros(is_entity.shape, device=tokens.device)
        return -totals.masked_scatter(is_entity, torch.as_tensor(losses).float()).sum(dim=1)

    def loss(self, inputs: Sequence[Entities], texts: Sequence[Tokens]) -> Tensor:
        return -self.score(inputs, texts).sum()
