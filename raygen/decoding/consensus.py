"""Consensus choice: minimum Bayes risk under BLEU, in the linear time of DeNero et al. 2009.

The likeliest text is often an odd one. This prefers the text that has most in common with what the
speaker would typically say. It costs one more beam for each pseudo-reference.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
from statistics import fmean

Tokens = Sequence[Hashable]

_ORDERS = range(1, 5)
_SMOOTHING = 0.1


class Consensus:
    """The mean n-gram counts and length of some sampled texts, the pseudo-references."""

    def __init__(self, texts: Sequence[Tokens]) -> None:
        self._counts = Counter(chain.from_iterable(_grams(t, n) for t in texts for n in _ORDERS))
        self._texts = len(texts)
        self._length = fmean(map(len, texts))

    def agreement(self, text: Tokens) -> float:
        """The log of `text`'s BLEU against the means: at most 0."""
        logs = []
        for order in _ORDERS:
            own = Counter(_grams(text, order))
            shared = sum(min(n, self._counts.get(gram, 0) / self._texts) for gram, n in own.items())
            logs.append(math.log((shared + _SMOOTHING) / (own.total() + _SMOOTHING)))
        return fmean(logs) + min(1 - self._length / max(len(text), 1), 0)


def _grams(text: Tokens, order: int) -> Iterator[Tokens]:
    return zip(*(text[start:] for start in range(order)), strict=False)
