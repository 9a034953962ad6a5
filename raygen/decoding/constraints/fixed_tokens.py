"""Force or ban tokens by their position, as a pretrained model's generation settings ask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class FixedTokens:
    forced: Mapping[int, int]  # by position, from 0; they cost nothing
    never: Sequence[int]
    never_first: Sequence[int]  # at the first position that is not forced

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        position = prefixes.size(2)
        if position in self.forced:
            scores = torch.full_like(scores, -torch.inf)
            scores[..., self.forced[position]] = 0
            return scores
        is_first = position == (0 in self.forced)
        if banned := [*self.never, *(self.never_first if is_first else ())]:
            scores[..., banned] = -torch.inf
        return scores
