"""InjType's baselines, which emit mentions as tokens and concatenate word and type embeddings:
Seq2Seq, SeqAttn with `attention`, and CopyNet (Gu et al. 2016) with `copying` too.

Token ids cover the words, then the frequent mentions, then the positions in the list. A position's
token stands for a rare mention that first occurs there, and can only be copied.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from raygen.decoding.interfaces import Tokens
from raygen.models.linear import Linear
from raygen.models.list_decoder import (
    ENTITY,
    FIRST_PLACE,
    MENTION,
    TYPE,
    Decoded,
    Entities,
    ListDecoder,
    ListShape,
    Memory,
    at_entity,
)
from raygen.models.sampled_softmax import sampled_losses
from raygen.models.shape import UNKNOWN, padded


class ListSeq2Seq(ListDecoder):
    kind = "list-seq2seq"

    def __init__(self, config: ListShape) -> None:
        super().__init__(
            config, fed_width=2 * config.width, read_width=config.copying * config.width
        )
        if config.copying:
            self.copy_key = Linear(config.width, config.width)

    def loss(self, inputs: Sequence[Entities], texts: Sequence[Tokens]) -> Tensor:
        """The summed negative log-likelihood of the texts with their mentions filled in."""
        memory, first = self.encode(inputs)
        tokens, real = padded(texts, first.device)
        listed = self._entity_tokens(memory)
        mentions = at_entity(listed.unsqueeze(2), (tokens == ENTITY).cumsum(dim=1) - 1).squeeze(2)
        tokens = torch.where(tokens == ENTITY, mentions, tokens)
        decoded, _ = self.run(memory, first, tokens)
        readout, targets = self.read_out(decoded)[real], tokens[real]
        if not self.config.copying:
            return sampled_losses(self.output, readout, self._known(targets)).sum()

        # The softmax is over words and positions together; a mention may be generated or copied.
        known = self._known(targets)
        generated = (readout * self.embed(known)).sum(dim=1) + self.output.bias[known]
        any_word = generated + sampled_losses(self.output, readout, known)
        copies = self._copy_scores(memory, decoded.states)[real]  # [tokens, entities]
        others = (tokens.unsqueeze(2) != listed.unsqueeze(1))[real]
        generated = generated.masked_fill(targets != known, -torch.inf)
        correct = torch.column_stack([generated, copies.masked_fill(others, -torch.inf)])
        every = torch.column_stack([any_word, copies])
        return (every.logsumexp(dim=1) - correct.logsumexp(dim=1)).sum()

    def keep_of(self, entities: Tensor, vectors: Tensor, states: Tensor) -> Tensor:
        keys: Tensor = self.copy_key(states).tanh() if self.config.copying else states[..., :0]
        return keys

    def feed(self, memory: Memory, tokens: Tensor, placed: Tensor) -> Tensor:
        types = (self._matches(memory, tokens) * memory.entities[..., TYPE].unsqueeze(1)).amax(
            dim=2
        )
        joined = [self.embed(self._known(tokens)), self.features[TYPE](types)]
        return self.scale * torch.cat(joined, dim=2)

    def selective_read(self, memory: Memory, tokens: Tensor, hidden: Tensor) -> Tensor:
        """The encoder's states where the list has each token, weighted by their copy scores."""
        if not self.config.copying:
            return super().selective_read(memory, tokens, hidden)
        matches, scores = self._matches(memory, tokens), self._copy_scores(memory, hidden)
        # A word matches nothing, and a softmax over nothing but -inf would be NaN.
        weights = scores.where(matches, torch.finfo(scores.dtype).min).softmax(dim=2) * matches
        return weights @ memory.states

    def predict(self, memory: Memory, decoded: Decoded, placed: Tensor) -> Tensor:
        logits: Tensor = self.output(self.read_out(decoded))
        if not self.config.copying:
            return logits.log_softmax(dim=2)
        both = torch.cat([logits, self._copy_scores(memory, decoded.states)], dim=2).softmax(dim=2)
        generated, copied = both.tensor_split([logits.size(2)], dim=2)
        listed = self._entity_tokens(memory).unsqueeze(1).expand_as(copied)
        return pad(generated, (0, copied.size(2))).scatter_add_(2, listed, copied).log_()

    def _matches(self, memory: Memory, tokens: Tensor) -> Tensor:
        """Where the list has each of `tokens`, [inputs, n, entities]."""
        is_entity = memory.entities[..., TYPE] > 0
        listed = self._entity_tokens(memory).where(is_entity, -1)
        return tokens.unsqueeze(2) == listed.unsqueeze(1)

    def _copy_scores(self, memory: Memory, states: Tensor) -> Tensor:
        no_entity = memory.entities[..., TYPE].unsqueeze(1) == 0
        return (states @ memory.own.transpose(1, 2)).masked_fill(no_entity, -torch.inf)

    def _entity_tokens(self, memory: Memory) -> Tensor:
        """Each entity's token, [inputs, entities]."""
        mentions, spoken = memory.entities[..., MENTION], self.config.spoken_mentions
        by_place = spoken + memory.entities[..., FIRST_PLACE]
        is_spoken = (mentions > 0) & (mentions <= spoken)
        return self.config.vocabulary + torch.where(is_spoken, mentions - 1, by_place)

    def _known(self, tokens: Tensor) -> Tensor:
        return tokens.masked_fill(tokens >= self.output.out_features, UNKNOWN)
