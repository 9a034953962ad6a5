"""ROUGE-L (Lin 2004), as the COCO caption evaluation computes it."""

from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

from raygen.metrics.metric import Metric, References, Words

BETA = 1.2


class RougeL(Metric):
    signature = f"ROUGE-L|case:lc|tok:ptb|beta:{BETA}|as:coco-caption"

    def __init__(self, references: References) -> None:
        self._references = references

    def statistics(self, row: int, words: Words) -> Sequence[float]:
        # The best precision and the best recall may come from different references.
        precision = recall = 0.0
        for reference in self._references[row]:
            if common := LCSseq.similarity(words, reference):
                precision = max(precision, common / len(words))
                recall = max(recall, common / len(reference))
        if not precision:
            return [0, 1]
        return [(1 + BETA**2) * precision * recall / (recall + BETA**2 * precision), 1]

    def score(self, totals: Sequence[float]) -> float:
        total, rows = totals
        return 100 * total / rows
