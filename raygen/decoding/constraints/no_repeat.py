"""Ban any token that would repeat an n-gram of words."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class NoRepeatNgram:
    size: int
    first_word: int  # an n-gram with an earlier token, such as a placeholder, may repeat
    # What the decoder was fed before its text, [inputs, length], padded on the left with -1.
    context: Tensor | None = None

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        if self.context is not None:
            context = self.context[inputs].unsqueeze(1).expand(-1, prefixes.size(1), -1)
            prefixes = torch.cat([context, prefixes], dim=2)
        if prefixes.size(2) < self.size:
            return scores
        ngrams = prefixes.unfold(2, self.size, 1)  # [inputs, beams, n-grams, size]
        begun_again = (ngrams[..., :-1] == ngrams[:, :, -1:, 1:]).all(dim=3)
        banned = begun_again & (ngrams >= self.first_word).all(dim=3)
        penalties = torch.where(banned, -torch.inf, 0.0)
        return scores.scatter_add_(2, ngrams[..., -1].clamp(min=0), penalties)
