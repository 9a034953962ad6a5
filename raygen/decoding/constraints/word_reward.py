"""Add a reward to the score of every word, which makes texts longer."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class WordReward:
    reward: float
    first_word: int  # earlier tokens, such as placeholders, earn nothing
    end_token: int

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        tokens = torch.arange(scores.size(2), device=scores.device)
        return scores + self.reward * ((tokens >= self.first_word) & (tokens != self.end_token))
