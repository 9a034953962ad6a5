"""The interface of a metric: statistics for each row, and a score computed from their sum."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from itertools import chain

Words = tuple[str, ...]
References = Sequence[Sequence[Words]]  # for each row, its references


class Metric(ABC):
    """Built once for a set of references, and then used to score any number of texts."""

    signature: str

    @abstractmethod
    def __init__(self, references: References) -> None: ...

    @abstractmethod
    def statistics(self, row: int, words: Words) -> Sequence[float]:
        """The sufficient statistics of one text, which can be summed over rows."""

    @abstractmethod
    def score(self, totals: Sequence[float]) -> float:
        """The score of the rows whose statistics add up to `totals`."""

    def close(self) -> None:  # noqa: B027
        """End any process that the metric started."""


class MeanF1(Metric):
    """The mean over rows of the F1 against a row's closest reference, in percent."""

    def __init__(self, references: References) -> None:
        self._references = references

    @abstractmethod
    def f1(self, words: Words, reference: Words) -> float: ...

    def statistics(self, row: int, words: Words) -> Sequence[float]:
        return [max(self.f1(words, reference) for reference in self._references[row]), 1]

    def score(self, totals: Sequence[float]) -> float:
        return 100 * totals[0] / totals[1]


def count_ngrams(words: Words, max_order: int) -> Counter[Words]:
    shifted = [words[start:] for start in range(max_order)]
    by_order = (zip(*shifted[:order], strict=False) for order in range(1, max_order + 1))
    return Counter(chain.from_iterable(by_order))
