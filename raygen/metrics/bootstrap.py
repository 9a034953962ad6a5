"""The paired bootstrap (Koehn 2004), over the statistics of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Statistics = NDArray[np.float64]  # [rows, statistics of the metric]
Score = Callable[[Sequence[float]], float]  # of the rows whose statistics add up to these

RESAMPLES = 1000
SEED = 0
SIGNATURE = f"paired-bootstrap|level:95|resamples:{RESAMPLES}|seed:{SEED}"


@dataclass(frozen=True)
class Interval:
    """A system's score minus a baseline's, and the 95% interval of that difference."""

    difference: float
    low: float
    high: float


def draws(rows: int, resamples: int) -> Iterator[NDArray[np.int64]]:
    """How often each row counts: first once each, and then in each resample with replacement.

    Every call gives the same draws, which is what pairs one system's scores with another's.
    """
    yield np.ones(rows, dtype=np.int64)
    random = np.random.default_rng(SEED)
    for _ in range(resamples):
        yield np.bincount(random.integers(rows, size=rows), minlength=rows)


def resampled_scores(score: Score, statistics: Statistics, resamples: int) -> list[float]:
    """A score for each of the `draws`."""
    return [score((times @ statistics).tolist()) for times in draws(len(statistics), resamples)]


def paired_interval(score: Score, system: Statistics, baseline: Statistics) -> Interval:
    own, other = (resampled_scores(score, each, RESAMPLES) for each in (system, baseline))
    whole, *resampled = np.subtract(own, other)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Interval(float(whole), float(low), float(high))
