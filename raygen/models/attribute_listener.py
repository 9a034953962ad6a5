"""The reconstructor's listener (Shen et al. 2019, A.1): a BiGRU, and for each attribute its own
attention and classifier.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from raygen.decoding.interfaces import Tokens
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
        if self.training:
            # People's texts have words that training's did not.
            hidden = torch.rand(tokens.shape, device=tokens.device) < self.config.dropout / 10
            tokens = tokens.masked_fill(hidden, UNKNOWN)
        words = self.dropout(self.words(tokens))  # [texts, length, width]
        backwards = mirrored(self.backwards(mirrored(words, real))[0], real)
        states = torch.cat([self.forwards(words)[0], backwards], dim=2)

        energies = self.attention(states).masked_fill(~real.unsqueeze(2), -torch.inf)
        summaries = self.dropout(energies.softmax(dim=1).transpose(1, 2) @ states)
        logits = torch.einsum("tsw,swc->tsc", summaries, self.class_weights) + self.class_biases
        return logits.masked_fill(self.no_class, -torch.inf).log_softmax(dim=2)

    def score(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        return joint_logprob(self.read(texts), inputs)

    def loss(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        return -self.score(inputs, texts).sum()


def joint_logprob(reading: Tensor, inputs: Sequence[Facts]) -> Tensor:
    """log L(input | text) from what `read` gave, [texts]."""
    facts = torch.tensor(inputs, device=reading.device)
    return reading.gather(2, facts.unsqueeze(2)).sum(dim=(1, 2))
