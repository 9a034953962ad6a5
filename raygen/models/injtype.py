"""InjType (Dong et al. 2021): the decoder emits `ENTITY` for a mention, and is then fed its type.

With `look_ahead` it is also told, at every step, which entity comes next and which came last.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from raygen.decoding.interfaces import Tokens
from raygen.models.linear import Linear
from raygen.models.list_decoder import (
    ENTITY,
    MENTION,
    TYPE,
    Decoded,
    Entities,
    ListDecoder,
    ListShape,
    Memory,
    at_entity,
)
from raygen.models.recurrent import gru_run
from raygen.models.sampled_softmax import sampled_losses
from raygen.models.shape import mirrored, padded

_INPUT, _READOUT = 0, 1  # the halves of an entity's guide


class InjType(ListDecoder):
    kind = "injtype"

    def __init__(self, config: ListShape) -> None:
        width, mentions = config.width, config.features[MENTION]
        super().__init__(config, fed_width=width)
        if config.look_ahead:
            self.guide = Linear(5 * width, 2 * width)
        if config.mention_weight:
            self.mention_head = Linear(2 * width, mentions)
        if config.nlu_weight:
            self.backwards = nn.GRU(width, width, batch_first=True)
            self.nlu_head = Linear(2 * width, mentions)

    def loss(self, inputs: Sequence[Entities], texts: Sequence[Tokens]) -> Tensor:
        """The paper's Eq. 1, summed. Validation leaves out the two auxiliary losses."""
        memory, first = self.encode(inputs)
        tokens, real = padded(texts, first.device)
        decoded, placed = self.run(memory, first, tokens)
        readout = self.read_out(decoded, self._guide(memory, placed, _READOUT))
        total = sampled_losses(self.output, readout[real], tokens[real]).sum()

        config, is_entity = self.config, tokens == ENTITY
        entities = at_entity(memory.entities, placed)[is_entity]  # [entity tokens, fields]
        if self.training and config.mention_weight:
            joined = torch.cat([decoded.states[is_entity], self._type(entities)], dim=1)
            losses = sampled_losses(self.mention_head, self.dropout(joined), entities[:, MENTION])
            total = total + config.mention_weight * losses.sum()
        if self.training and config.nlu_weight:
            contexts = self.understand(memory.entities, tokens, real)
            losses = sampled_losses(self.nlu_head, self.dropout(contexts), entities[:, MENTION])
            total = total + config.nlu_weight * losses.sum()
        return total

    def understand(self, entities: Tensor, tokens: Tensor, real: Tensor) -> Tensor:
        """The context from which the NLU head predicts each mention, [entity tokens, 2 * width].

        The decoder runs again from a zero state, since its usual first state encodes the mentions.
        For the same reason, Bahdanau's GRU is fed zeros for its context.
        """
        typed = self.dropout(self._inject(entities, tokens, (tokens == ENTITY).cumsum(dim=1)))
        backwards = mirrored(gru_run(self.backwards, mirrored(typed, real)), real)
        forwards = gru_run(self.decoder, pad(typed, (0, self.decoder.input_size - typed.size(2))))
        return torch.cat([forwards[tokens == ENTITY], backwards[tokens == ENTITY]], dim=1)

    def keep_of(self, entities: Tensor, vectors: Tensor, states: Tensor) -> Tensor:
        """For each entity, what is added to the decoder's input and readout while it is next."""
        if not self.config.look_ahead:
            return states[..., :0]
        previous = pad(vectors[:, :-1], (0, 0, 1, 0))
        guides: Tensor = self.guide(torch.cat([states, vectors, previous], dim=2))
        return guides

    def feed(self, memory: Memory, tokens: Tensor, placed: Tensor) -> Tensor:
        return self._inject(memory.entities, tokens, placed) + self._guide(memory, placed, _INPUT)

    def predict(self, memory: Memory, decoded: Decoded, placed: Tensor) -> Tensor:
        logits = self.output(self.read_out(decoded, self._guide(memory, placed, _READOUT)))
        return torch.log_softmax(logits, dim=2, out=logits)

    def _guide(self, memory: Memory, placed: Tensor, half: int) -> Tensor | float:
        if not self.config.look_ahead:
            return 0.0
        return at_entity(memory.own.chunk(2, dim=2)[half], placed)

    def _inject(self, entities: Tensor, tokens: Tensor, placed: Tensor) -> Tensor:
        types = self._type(at_entity(entities, placed - 1))
        return torch.where((tokens == ENTITY).unsqueeze(2), types, self.scale * self.embed(tokens))

    def _type(self, entities: Tensor) -> Tensor:
        vectors: Tensor = self.features[TYPE](entities[..., TYPE])
        return self.scale * vectors
