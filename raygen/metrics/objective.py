"""One number from several metrics, and by how much one system beats another on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 200  # enough for a standard error (Efron and Tibshirani 1993, section 6.4)

# For each metric, its score on all rows and then on each bootstrap resample of them.
Resampled = Mapping[str, Sequence[float]]


class Gain(NamedTuple):
    """A system's objective minus a baseline's, in the units of the first metric."""

    difference: float
    standard_error: float


def paired_gain(system: Resampled, baseline: Resampled, scale: Mapping[str, float]) -> Gain:
    """The objective is the mean of the metrics in `scale`, each divided by its value there."""
    shares = [np.subtract(system[name], baseline[name]) / size for name, size in scale.items()]
    whole, *resampled = np.mean(shares, axis=0) * next(iter(scale.values()))
    return Gain(float(whole), float(np.std(resampled, ddof=1)))
