"""Which point of a search space to try next: a grid if it fits the budget, else Optuna's choice."""

import itertools
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna import distributions

from raygen.config import Range, Space
from raygen.section import Section

Point = dict[str, Any]

_SWEEP_POINTS = 11
_RANDOM_DRAWS = 1000


class Sampler:
    """A point depends only on the seed, its index and the trials that it is shown."""

    def __init__(self, space: Space, settings: Section, *, budget: int, seed: int) -> None:
        """`settings` is the section that the space varies, and tells which keys are integers."""
        self._seed = seed
        self._distributions = {key: _distribution(key, space[key], settings) for key in space}
        lists = [values for values in space.values() if isinstance(values, list)]
        self._grid: list[Point] = []
        if len(lists) == len(space) and math.prod(map(len, lists)) <= budget:
            self._grid = [dict(zip(space, at, strict=True)) for at in itertools.product(*lists)]
        self.size = len(self._grid) or budget

    @property
    def is_adaptive(self) -> bool:
        """Whether the next point depends on earlier results."""
        return not self._grid

    def point(self, index: int, ranked: Sequence[Point], taken: Sequence[Point]) -> Point | None:
        """A point that is not `taken`, given earlier ones, best first. None if none is left."""
        if self._grid:
            return next(point for point in self._grid if point not in taken)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = random.Random(f"{self._seed}/{index}").getrandbits(32)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        # TPE uses only the order of results, so a rank can stand for objective and floors alike.
        study.add_trials(
            optuna.create_trial(params=point, distributions=self._distributions, value=rank)
            for rank, point in enumerate(ranked)
        )
        point = study.ask(self._distributions).params
        # In a small space TPE soon repeats a point, so draw at random until one is new.
        study.sampler = optuna.samplers.RandomSampler(seed)
        for _ in range(_RANDOM_DRAWS):
            if point not in taken:
                return point
            point = study.ask(self._distributions).params
        return None


def sweep(values: list[Any] | Range) -> list[Any]:
    """Every value of a list, or evenly spaced ones from a range."""
    if isinstance(values, list):
        return values
    spaced = (np.geomspace if values.log else np.linspace)(values.low, values.high, _SWEEP_POINTS)
    return list(dict.fromkeys(float(f"{value:.6g}") for value in spaced))


def _distribution(
    key: str, values: list[Any] | Range, settings: Section
) -> distributions.BaseDistribution:
    if isinstance(values, list):
        return distributions.CategoricalDistribution(values)
    if isinstance(settings.updated({key: values.low}).given()[key], int):
        return distributions.IntDistribution(int(values.low), int(values.high), log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)
