"""The paired bootstrap (Koehn 2004), over the statistics of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Statistics = NDArray[np.float64]  # [rows, statistics of the metric]

RESAMPLES = 1000
SEED = 0
SIGNATURE = f"paired-bootstrap|level:95|resamples:{RESAMPLES}|seed:{SEED}"


@dataclass(frozen=True)
class Interval:
    """A system's score minus a baseline's, and the 95% interval of that difference."""

    difference: float
    low: float
    high: float


def paired_interval(
    score: Callable[[Sequence[float]], float], system: Statistics, baseline: Statistics
) -> Interval:
    """Draw rows with replacement, the same ones for both systems, and score each draw."""

    def difference(times_drawn: NDArray[np.int64]) -> float:
        return score((times_drawn @ system).tolist()) - score((times_drawn @ baseline).tolist())

    rows = len(system)
    random = np.random.default_rng(SEED)
    draws = (
        np.bincount(random.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES)
    )
    low, high = np.percentile([difference(times_drawn) for times_drawn in draws], [2.5, 97.5])
    return Interval(difference(np.ones(rows, dtype=np.int64)), float(low), float(high))
