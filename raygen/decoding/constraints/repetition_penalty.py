"""Make a token less likely once it has been used (Keskar et al. 2019), as transformers does."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class RepetitionPenalty:
    penalty: float
    # What the decoder was fed before its text, [inputs, length], padded on the left with -1.
    context: Tensor
    # transformers penalises logits in greedy search and sampling, but log-probabilities in beam
    # search. The two differ, since the penalty divides a positive score and multiplies a negative.
    of_logits: bool

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        context = self.context[inputs]
        context = torch.where(context < 0, context[:, -1:], context)
        used = torch.cat([context.unsqueeze(1).expand(-1, prefixes.size(1), -1), prefixes], dim=2)
        own = scores.gather(2, used)  # [inputs, beams, used tokens]
        penalised = torch.where(own < 0, own * self.penalty, own / self.penalty)
        scores = scores.scatter(2, used, penalised)
        return scores.log_softmax(dim=2) if self.of_logits else scores
