"""The reconstructor's listener (Shen et al. 2019, A.1): a BiGRU, and for each attribute its own
attention and classifier.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from raygen.decoding.interfaces import Tokens
from raygen.models.recurrent import gru_states
from raygen.models.shape import UNKNOWN, Facts, Shape, mirrored, padded


class AttributeListener(nn.Module):
    kind = "attribute-listener"
    no_class: Tensor

    def __init__(self, config: Shape) -> None:
        super().__init__()
        self.config = config
        slots, classes, width = len(config.classes), max(config.classes), config.width
        no_class = torch.arange(classes) >= torch.tensor(config.classes).unsqueeze(1)
        self.register_buffer("no_class", no_class, persistent=False)
        self.words = nn.Embedding(config.vocabulary, width)
        self.forwards = nn.GRU(width, width, batch_first=True)
        self.backwards = nn.GRU(width, width, batch_first=True)
        self.attention = nn.Linear(2 * width, slots, bias=False)
        self.class_weights = nn.Parameter(torch.zeros(slots, 2 * width, classes))
        self.class_biases = nn.Parameter(torch.zeros(slots, classes))
        self.dropout = nn.Dropout(config.dropout)

    def read(self, texts: Sequence[Tokens]) -> Tensor:
        """Each slot's log-probabilities, [texts, slots, classes]."""
        tokens, real = padded(texts, self.no_class.device)
        states = self._states(tokens, real)
        energies = self.attention(states).masked_fill(~real.unsqueeze(2), -torch.inf)
        summaries = self.dropout(energies.softmax(dim=1).transpose(1, 2) @ states)
        logits = torch.einsum("tsw,swc->tsc", summaries, self.class_weights) + self.class_biases
        return logits.masked_fill(self.no_class, -torch.inf).log_softmax(dim=2)

    def _states(self, tokens: Tensor, real: Tensor) -> Tensor:
        """[texts, length, 2 * width]."""
        if self.training:
            # Word dropout prepares the listener for words that it did not see in training.
            dropped = torch.rand(tokens.shape, device=tokens.device) < self.config.dropout / 10
            tokens = tokens.masked_fill(dropped, UNKNOWN)
        if self.training or tokens.is_cuda:
            words = self.dropout(self.words(tokens))
            forwards, backwards = self.forwards(words)[0], self.backwards(mirrored(words, real))[0]
        else:
            reverse = mirrored(tokens.unsqueeze(2), real).squeeze(2)
            forwards = gru_states(self.forwards, self.words.weight, tokens)
            backwards = gru_states(self.backwards, self.words.weight, reverse)
        return torch.cat([forwards, mirrored(backwards, real)], dim=2)

    def score(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        return joint_logprob(self.read(texts), inputs)

    def loss(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        return -self.score(inputs, texts).sum()


def joint_logprob(reading: Tensor, inputs: Sequence[Facts]) -> Tensor:
    """log L(input | text) from the output of `AttributeListener.read`, [texts]."""
    facts = torch.tensor(inputs, device=reading.device)
    return reading.gather(2, facts.unsqueeze(2)).sum(dim=(1, 2))
