"""An interval for a gain that was measured with several seeds on the same rows."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np

from raygen.metrics.bootstrap import SEED, Interval

_DRAWS = 100_000
_WIDTH = 3.92  # of a 95% interval, in standard errors


def over_seeds(intervals: Sequence[Interval]) -> Interval:
    """The mean gain, with an interval for both the choice of seeds and the choice of rows.

    The first error follows Student's t, which a bootstrap of so few seeds would understate. The
    second is each seed's own, undivided, since all seeds share the rows.
    """
    if len(intervals) == 1:
        return intervals[0]
    gains, random = [each.difference for each in intervals], np.random.default_rng(SEED)
    of_seeds = random.standard_t(len(gains) - 1, _DRAWS) * stdev(gains) / math.sqrt(len(gains))
    of_rows = random.normal(0, fmean(each.high - each.low for each in intervals) / _WIDTH, _DRAWS)
    margin = float(np.percentile(np.abs(of_seeds + of_rows), 95))
    return Interval(fmean(gains), fmean(gains) - margin, fmean(gains) + margin)
