"""How a step's candidates are chosen from all continuations of all beams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol
from zlib import crc32

import torch
from torch import Tensor


class Chosen(NamedTuple):
    """Both are [inputs, count], the preferred first."""

    totals: Tensor  # the scores that the candidates go on with
    places: Tensor  # beam * vocabulary + token


class Choice(Protocol):
    def __call__(self, scores: Tensor, before: Tensor, count: int, inputs: Tensor) -> Chosen:
        """Pick from `scores` [inputs, beams, vocabulary], which add to `before` [inputs, beams].

        `inputs` says which of the batch's inputs each row is.
        """


def top_k(scores: Tensor, before: Tensor, count: int, inputs: Tensor) -> Chosen:
    """Exact, in two stages, since taking maxima is far quicker than ranking.

    With each beam's tokens folded into columns, the best `count` lie in the best `count` columns.
    """
    _, beams, vocabulary = scores.shape
    if count == beams == 1 and scores.is_cpu:  # NumPy's argmax is vectorised, and torch's is not
        places = torch.from_numpy(scores.numpy().argmax(axis=2))
        return Chosen(scores[:, 0].gather(1, places) + before, places)
    columns = 16 * math.ceil(math.sqrt(vocabulary * count / beams) / 16)
    depth, rest = divmod(vocabulary, columns)
    if depth < 4:
        return Chosen(*(scores + before.unsqueeze(2)).flatten(1).topk(count))
    peaks = scores[..., : depth * columns].unflatten(2, (depth, columns)).amax(dim=2)
    peaks[..., :rest].clamp_(min=scores[..., depth * columns :])
    best = (peaks + before.unsqueeze(2)).flatten(1).topk(count, sorted=False).indices.unsqueeze(2)

    parents = best // columns  # [inputs, count, 1]
    tokens = best % columns + torch.arange(0, vocabulary, columns, device=scores.device)
    places = (parents * vocabulary + tokens.clamp(max=vocabulary - 1)).flatten(1)
    totals = scores.flatten(1).gather(1, places).view_as(tokens)
    totals = totals + before.unsqueeze(2).gather(1, parents)
    totals, order = totals.masked_fill_(tokens >= vocabulary, -torch.inf).flatten(1).topk(count)
    return Chosen(totals, places.gather(1, order))


@dataclass(frozen=True)
class Diverse:
    """Li, Monroe and Jurafsky 2016: a beam's nth best token loses n - 1 penalties."""

    penalty: float

    def __call__(self, scores: Tensor, before: Tensor, count: int, inputs: Tensor) -> Chosen:
        rows, _, vocabulary = scores.shape
        siblings = min(count, vocabulary)
        totals, tokens = top_k(
            scores.flatten(0, 1).unsqueeze(1), before.reshape(-1, 1), siblings, inputs
        )
        totals = totals - self.penalty * torch.arange(siblings, device=scores.device)
        totals, order = totals.view(rows, -1).topk(count)
        return Chosen(
            totals, order // siblings * vocabulary + tokens.view(rows, -1).gather(1, order)
        )


def seed_of(seed: int, input: object) -> int:
    """An input's own seed, which depends on its values and not on the names of their classes."""

    def values(item: object) -> object:
        return tuple(map(values, item)) if isinstance(item, tuple) else item

    return crc32(repr((seed, values(input))).encode())


class Sampled:
    """Draws without replacement, by the Gumbel trick, from the likelier continuations.

    Each input has a generator of its own, so its texts do not depend on what shares its batch.
    """

    _SHORTLIST = 3  # times the count; tokens from the long tail would often be nonsense

    def __init__(self, seeds: Sequence[int], shortlist: Choice = top_k) -> None:
        self._shortlist = shortlist
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __call__(self, scores: Tensor, before: Tensor, count: int, inputs: Tensor) -> Chosen:
        size = min(self._SHORTLIST * count, scores[0].numel())
        totals, places = self._shortlist(scores, before, size, inputs)
        noise = [
            torch.empty(size).exponential_(generator=self._generators[index])
            for index in inputs.tolist()
        ]
        drawn = (totals - torch.stack(noise).log().to(scores.device)).topk(count).indices
        return Chosen(totals.gather(1, drawn), places.gather(1, drawn))


class Drawn:
    """Draws one continuation by its probability, for a search of beam 1.

    Each input is in the batch `draws` times in a row. At every step its copies take evenly spaced
    quantiles in a shuffled order, the same for all inputs: so a few draws cover the distribution,
    and they do not depend on what shares the batch.
    """

    def __init__(self, draws: int) -> None:
        self._draws = draws
        self._generator = torch.Generator().manual_seed(0)

    def __call__(self, scores: Tensor, before: Tensor, count: int, inputs: Tensor) -> Chosen:
        strata = torch.randperm(self._draws, generator=self._generator)
        quantiles = (strata + torch.rand(self._draws, generator=self._generator)) / self._draws
        cumulative = scores[:, 0].softmax(dim=1).cumsum_(dim=1)
        wanted = quantiles.to(scores.device)[inputs % self._draws, None] * cumulative[:, -1:]
        # With no runner-up, the search ends when the draw does.
        places = torch.searchsorted(cumulative, wanted).expand(-1, count)
        return Chosen(scores[:, 0].gather(1, places) + before, places)
