"""TGen's reranker (Dušek and Jurčíček 2016): an LSTM with a binary output for every value."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from raygen.decoding.interfaces import Tokens
from raygen.models.shape import ABSENT, Facts, Shape, padded


class TGenListener(nn.Module):
    kind = "tgen-listener"
    offsets: Tensor

    def __init__(self, config: Shape) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("offsets", config.offsets(), persistent=False)
        self.words = nn.Embedding(config.vocabulary, config.width)
        self.encoder = nn.LSTM(config.width, config.width, batch_first=True)
        self.output = nn.Linear(config.width, sum(config.classes))
        self.dropout = nn.Dropout(config.dropout)

    def score(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        """The negative Hamming distance between the predicted values and the input's."""
        return -((self._logits(texts) > 0) != self._present(inputs)).sum(dim=1).float()

    def loss(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        present = self._present(inputs).float()
        return binary_cross_entropy_with_logits(self._logits(texts), present, reduction="sum")

    def _logits(self, texts: Sequence[Tokens]) -> Tensor:
        tokens, real = padded(texts, self.offsets.device)
        states, _ = self.encoder(self.dropout(self.words(tokens)))
        logits: Tensor = self.output(states[range(len(states)), real.sum(dim=1) - 1])
        return logits  # [texts, values]

    def _present(self, inputs: Sequence[Facts]) -> Tensor:
        facts = torch.tensor(inputs, device=self.offsets.device)
        present = facts.new_zeros(len(facts), sum(self.config.classes), dtype=torch.bool)
        return present.scatter(1, facts + self.offsets, facts != ABSENT)
