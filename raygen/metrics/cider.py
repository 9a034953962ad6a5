"""CIDEr (Vedantam et al. 2015), as the COCO caption evaluation computes it: CIDEr-D."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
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
        counted = [[count_ngrams(words, ORDER) for words in group] for group in references]
        rows_with = Counter(chain.from_iterable(set().union(*group) for group in counted))
        self._idf = {ngram: math.log(len(references) / rows) for ngram, rows in rows_with.items()}
        self._unseen_idf = math.log(len(references))
        self._references = [list(map(self._vector, group)) for group in counted]

    def statistics(self, row: int, words: Words) -> Sequence[float]:
        text = self._vector(count_ngrams(words, ORDER))
        return [fmean(_similarity(text, reference) for reference in self._references[row]), 1]

    def score(self, totals: Sequence[float]) -> float:
        total, rows = totals
        return 10 * total / rows

    def _vector(self, counts: Counter[Words]) -> _Vector:
        idf, unseen = self._idf, self._unseen_idf
        weights = {ngram: count * idf.get(ngram, unseen) for ngram, count in counts.items()}
        bigrams = sum(count for ngram, count in counts.items() if len(ngram) == 2)
        squares = [0.0] * ORDER
        for ngram, weight in weights.items():
            squares[len(ngram) - 1] += weight**2
        return _Vector(weights, [math.sqrt(square) for square in squares], bigrams)


def _similarity(text: _Vector, reference: _Vector) -> float:
    """The clipped cosine similarity, averaged over n-gram orders, with a length penalty."""
    cosines = 0.0
    for ngram, weight in text.weights.items():
        if limit := reference.weights.get(ngram):
            order = len(ngram) - 1
            cosines += min(weight, limit) * limit / (text.norms[order] * reference.norms[order])
    return cosines / ORDER * math.exp(-((text.length - reference.length) ** 2) / (2 * SIGMA**2))
