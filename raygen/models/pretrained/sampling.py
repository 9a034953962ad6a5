"""Sampling as a pretrained model's settings describe it, as a way to choose in the beam search."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import MinPLogitsWarper, TopPLogitsWarper

from raygen.decoding.choice import Chosen


class IndependentSamples:
    """Each beam is a sample of its own, so the samples of an input share one reading of its prompt.

    Each input has its own generator, so its texts do not depend on what shares its batch. Draws
    are by the Gumbel trick with noise for each token, which rounding errors hardly ever change.
    """

    def __init__(
        self, seeds: Sequence[int], temperature: float, top_k: int, top_p: float, min_p: float
    ) -> None:
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        self._temperature, self._top_k = temperature, top_k
        self._filters: list[Any] = [TopPLogitsWarper(top_p), MinPLogitsWarper(min_p)]

    def __call__(self, scores: Tensor, before: Tensor, count: int, inputs: Tensor) -> Chosen:
        rows, beams, vocabulary = scores.shape
        samples = max(count // 2, 1)  # the search asks for twice its beam, unless it is greedy
        # At the first step there is one beam, from which all the samples are drawn.
        parents = torch.arange(samples, device=scores.device).clamp(max=beams - 1)
        likeliest, tokens = scores.topk(min(self._top_k or vocabulary, vocabulary))
        logits = likeliest.flatten(0, 1) / self._temperature
        for keep in self._filters:
            logits = keep(None, logits)
        logits, tokens = logits.view_as(tokens)[:, parents], tokens[:, parents]

        noise = [
            torch.empty(samples, vocabulary).exponential_(generator=self._generators[index])
            for index in inputs.tolist()
        ]
        gumbel = -torch.stack(noise).to(scores.device).gather(2, tokens).log()
        drawn = tokens.gather(2, (logits + gumbel).argmax(dim=2, keepdim=True)).squeeze(2)
        places = parents * vocabulary + drawn  # [inputs, samples]
        totals = scores.view(rows, -1).gather(1, places) + before[:, parents]
        # There are no runners-up, so a sample that ends is not replaced.
        nothing = torch.full_like(totals, -torch.inf)
        return Chosen(torch.cat([totals, nothing], dim=1), places.repeat(1, 2))
