"""Limit how often special tokens, such as placeholders, may and must be said."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class TokenCounts:
    """Counts for the first tokens of the vocabulary, each [inputs, special tokens].

    The end token is banned until the `least` counts are met, and at the first step, so no text
    is empty. Its own counts must be 0.
    """

    least: Tensor
    most: Tensor
    end_token: int
    deadline: int | None = None  # a length by which `least` is met, by force if need be

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        special, length = self.least.size(1), prefixes.size(2)
        # All ordinary words are counted in one extra column, which is then dropped.
        said = prefixes.new_zeros(*prefixes.shape[:2], special + 1)
        said = said.scatter_add_(2, prefixes.clamp(max=special), torch.ones_like(prefixes))
        said = said[..., :special]  # [inputs, beams, special tokens]
        owed = (self.least[inputs].unsqueeze(1) - said).clamp(min=0)
        banned = said >= self.most[inputs].unsqueeze(1)
        banned[..., self.end_token] = owed.any(dim=2) | (length == 0)
        if self.deadline is not None:
            due = owed.sum(dim=2, keepdim=True) >= self.deadline - length
            if due.any():  # seldom, which saves a pass over all the scores
                banned |= due & (owed == 0)
                scores[..., special:].masked_fill_(due, -torch.inf)
        scores[..., :special].masked_fill_(banned, -torch.inf)
        return scores
