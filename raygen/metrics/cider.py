"""CIDEr (Vedantam et al. 2015), as the COCO caption evaluation computes it: CIDEr-D."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from raygen.metrics.metric import Metric, References, Words, count_ngrams

ORDER = 4
SIGMA = 6


@dataclass(frozen=True)
class _Vector:
    weights: dict[Words, float]  # tf-idf
    norms: list[float]  # one for each order of n-gram
    length: int  # in bigrams, as COCO's code counts it


class Cider(Metric):
    signature = f"CIDEr-D|case:lc|tok:ptb|order:{ORDER}|sigma:{SIGMA}|as:coco-caption"

    def __init__(self, references: References) -> None:
        self._rows = len(references)
        self._document_frequency: Counter[Words] = Counter()
        for group in references:
            self._document_frequency.update(
                {gram for words in group for gram in count_ngrams(words, ORDER)}
            )
        self._references = [[self._vector(words) for words in group] for group in references]

    def statistics(self, row: int, words: Words) -> Sequence[float]:
        text = self._vector(words)
        return [fmean(_similarity(text, reference) for reference in self._references[row]), 1]

    def score(self, totals: Sequence[float]) -> float:
        total, rows = totals
        return 10 * total / rows

    def _vector(self, words: Words) -> _Vector:
        weights = {
            ngram: count * math.log(self._rows / max(self._document_frequency[ngram], 1))
            for ngram, count in count_ngrams(words, ORDER).items()
        }
        squares = [0.0] * ORDER
        for ngram, weight in weights.items():
            squares[len(ngram) - 1] += weight**2
        return _Vector(weights, [math.sqrt(square) for square in squares], max(len(words) - 1, 0))


def _similarity(text: _Vector, reference: _Vector) -> float:
    """The clipped cosine similarity, averaged over n-gram orders, with a length penalty."""
    cosines = 0.0
    for ngram, weight in text.weights.items():
        if limit := reference.weights.get(ngram):
            order = len(ngram) - 1
            cosines += min(weight, limit) * limit / (text.norms[order] * reference.norms[order])
    return cosines / ORDER * math.exp(-((text.length - reference.length) ** 2) / (2 * SIGMA**2))
