"""Ban the end token until a text is long enough."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class MinimumLength:
    least: Tensor  # tokens before the end, [inputs]
    end_token: int

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        too_short = self.least[inputs].unsqueeze(1) > prefixes.size(2)
        scores[..., self.end_token].masked_fill_(too_short, -torch.inf)
        return scores
