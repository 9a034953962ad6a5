"""ROUGE-L (Lin 2004), as the COCO caption evaluation computes it."""

from collections import defaultdict
from collections.abc import Sequence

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
            if common := common_length(words, reference):
                precision = max(precision, common / len(words))
                recall = max(recall, common / len(reference))
        if not precision:
            return [0, 1]
        return [(1 + BETA**2) * precision * recall / (recall + BETA**2 * precision), 1]

    def score(self, totals: Sequence[float]) -> float:
        total, rows = totals
        return 100 * total / rows


def common_length(first: Words, second: Words) -> int:
    """The length of the longest common subsequence, with a row of the table in one integer."""
    places: defaultdict[str, int] = defaultdict(int)
    for place, word in enumerate(first):
        places[word] |= 1 << place
    flat = everywhere = (1 << len(first)) - 1  # a set bit: the row does not rise at this place
    for word in second:
        matches = flat & places[word]
        flat = ((flat + matches) | (flat - matches)) & everywhere
    return len(first) - flat.bit_count()
