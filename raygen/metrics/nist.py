"""NIST (Doddington 2002), as mteval-v13a computes it."""

import math
from collections import Counter
from collections.abc import Sequence

from raygen.metrics.metric import Metric, References, Words, count_ngrams

ORDER = 5
# The brevity penalty is one half for a text two thirds as long as its references.
BREVITY = math.log(0.5) / math.log(2 / 3) ** 2


class Nist(Metric):
    signature = f"NIST|case:lc|tok:13a|order:{ORDER}|as:mteval-v13a"

    def __init__(self, references: References) -> None:
        self._references = references
        self._limits: list[Counter[Words]] = []  # for each row, the counts to clip n-grams to
        self._counts: Counter[Words] = Counter()
        for group in references:
            self._limits.append(Counter())
            for words in group:
                ngrams = count_ngrams(words, ORDER)
                self._limits[-1] |= ngrams
                self._counts.update(ngrams)
                self._counts[()] += len(words)  # every word follows the empty prefix

    def statistics(self, row: int, words: Words) -> Sequence[float]:
        information = [0.0] * ORDER
        for ngram, count in (count_ngrams(words, ORDER) & self._limits[row]).items():
            weight = math.log2(self._counts[ngram[:-1]] / self._counts[ngram])
            information[len(ngram) - 1] += count * weight
        ngram_counts = [max(len(words) - shorter, 0) for shorter in range(ORDER)]
        group = self._references[row]
        return [1, len(group), sum(map(len, group)), *information, *ngram_counts]

    def score(self, totals: Sequence[float]) -> float:
        rows, references, reference_words, *rest = totals
        information, ngram_counts = rest[:ORDER], rest[ORDER:]
        if not any(information):
            return 0.0
        # Not the sum of each row's mean length: rows with more references weigh more.
        reference_length = reference_words / (references / rows)
        ratio = min(ngram_counts[0] / reference_length, 1)
        gain = sum(
            bits / max(count, 1) for bits, count in zip(information, ngram_counts, strict=True)
        )
        return gain * math.exp(BREVITY * math.log(ratio) ** 2)
