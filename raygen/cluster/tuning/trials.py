"""What a search has done so far, kept as one small file for each finished trial."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import torch

from raygen.cluster.tuning.ranking import Goal, Row, show
from raygen.cluster.tuning.space import Point, Sampler
from raygen.storage.location import Location

log = logging.getLogger(__name__)

Report = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    index: int
    point: Point
    reports: list[Report]
    error: str | None = None


class Experiment(Protocol):
    """What the trials of one search do. Each worker gets a copy, and keeps it between trials."""

    def run(self, point: Point, device: torch.device) -> Iterator[Report]: ...

    def close(self) -> None:
        """Free what `run` has loaded. `run` may be called again afterwards."""

    def rows(self, trial: Trial) -> list[Row]:
        """On the driver: the results of a trial that did not fail."""


class Study:
    """Hands out the trials that are still to do, and takes in their results."""

    def __init__(
        self, name: str, folder: Location, experiment: Experiment, sampler: Sampler, goal: Goal
    ) -> None:
        self.name = name
        self.experiment = experiment
        self.size = sampler.size
        self._folder = folder
        self._sampler = sampler
        self.goal = goal
        files = [file for file in folder.children() if file.name.endswith(".json")]
        self.trials = {trial.index: trial for trial in (Trial(**f.read_json()) for f in files)}
        self._running: dict[int, Point] = {}

    @property
    def unstarted(self) -> int:
        return self.size - len(self.trials) - len(self._running)

    def start(self, workers: int) -> tuple[int, Point] | None:
        """The next trial, or None if there is none for now."""
        taken = {index: trial.point for index, trial in self.trials.items()} | self._running
        index = next((index for index in range(self.size) if index not in taken), None)
        if index is None:
            return None
        # A point depends only on the first `seen` trials, so timing cannot change it. Leaving out
        # the latest keeps the workers busy, unless one trial is much slower than the others.
        seen = index - 2 * (workers - 1) if self._sampler.is_adaptive else 0
        if any(running < seen for running in self._running):
            return None
        ranked = self.goal.rank([row for row in self.rows() if row.trial < seen])
        earlier = [taken[trial] for trial in dict.fromkeys(row.trial for row in ranked)]
        point = self._sampler.point(index, earlier, list(taken.values()))
        if point is None:
            self.size = len(taken)  # the space holds fewer points than the budget
            return None
        self._running[index] = point
        return index, point

    def finish(self, index: int, reports: list[Report], error: str | None) -> None:
        trial = self.trials[index] = Trial(index, self._running.pop(index), reports, error)
        if error is None:
            (self._folder / f"{index:05}.json").write_json(asdict(trial))
        else:
            # Not kept, so that a later run tries it again: the cause may be gone by then.
            at = f" ({show(trial.point)})" if trial.point else ""
            log.warning("%s: trial %d%s failed: %s", self.name, index, at, error)

    def rows(self) -> list[Row]:
        rows = []
        for index, trial in sorted(self.trials.items()):
            if trial.error is None:
                rows += self.experiment.rows(trial)
            else:
                rows.append(Row(index, trial.point, status="failed", detail=trial.error))
        return rows
