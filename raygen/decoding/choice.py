"""How a step's candidates are chosen from all continuations of all beams."""

from collections.abc import Sequence
from typing import Protocol
from zlib import crc32

import torch
from torch import Tensor


class Choice(Protocol):
    def __call__(self, totals: Tensor, count: int, inputs: Tensor) -> Tensor:
        """Pick `count` of each row of `totals` [inputs, beams * vocabulary], the preferred first.

        `inputs` says which of the batch's inputs each row is.
        """


def top_k(totals: Tensor, count: int, inputs: Tensor) -> Tensor:
    return totals.topk(count).indices


def seed_of(seed: int, source: object) -> int:
    """An input's own seed, for `Sampled`."""
    return crc32(repr((seed, source)).encode())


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


class Drawn:
    """Draws one continuation by its probability, for a search of beam 1.

    Each input is in the batch `draws` times in a row. At every step its copies take evenly spaced
    quantiles in a shuffled order, the same for all inputs: so a few draws cover the distribution,
    and they do not depend on what shares the batch.
    """

    def __init__(self, draws: int) -> None:
        self._draws = draws
        self._generator = torch.Generator().manual_seed(0)

    def __call__(self, totals: Tensor, count: int, inputs: Tensor) -> Tensor:
        strata = torch.randperm(self._draws, generator=self._generator)
        quantiles = (strata + torch.rand(self._draws, generator=self._generator)) / self._draws
        cumulative = totals.softmax(dim=1).cumsum(dim=1)
        wanted = quantiles.to(totals.device)[inputs % self._draws, None] * cumulative[:, -1:]
        # With no runner-up, the search ends when the draw does.
        return torch.searchsorted(cumulative, wanted).expand(-1, count)
