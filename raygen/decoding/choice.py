"""How a step's candidates are chosen from all continuations of all beams."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor


class Choice(Protocol):
    def __call__(self, totals: Tensor, count: int, inputs: Tensor) -> Tensor:
        """Pick `count` of each row of `totals` [inputs, beams * vocabulary], the preferred first.

        `inputs` says which of the batch's inputs each row is.
        """


def top_k(totals: Tensor, count: int, inputs: Tensor) -> Tensor:
    return totals.topk(count).indices


class Sampled:
    """Draws without replacement, by the Gumbel trick, from the likelier continuations.

    Each input has a generator of its own, so its texts do not depend on what shares its batch.
    """

    _POOL = 3  # times the count; the long tail is where the nonsense is

    def __init__(self, seeds: Sequence[int]) -> None:
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __call__(self, totals: Tensor, count: int, inputs: Tensor) -> Tensor:
        scores, pool = totals.topk(min(self._POOL * count, totals.size(1)))
        noise = [
            torch.empty(pool.size(1)).exponential_(generator=self._generators[index])
            for index in inputs.tolist()
        ]
        perturbed = scores - torch.stack(noise).log().to(scores.device)
        return pool.gather(1, perturbed.topk(count).indices)
