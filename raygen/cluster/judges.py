"""Check texts on the cluster, for a driver that gets them from a server.

These are tasks and not actors: Ray runs them wherever there is room, and again if a node is lost,
and a worker process keeps its model from one task to the next.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from raygen.checkers.row import Case, Fact, Row
from raygen.checkers.verdict import Findings
from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.workers import take_device
from raygen.errors import BadRow, Failed, plain
from raygen.speakers.priority import PriorityPool
from raygen.tasks.records.checking.nli import NliChecker, NliSpec

_CASES_PER_TASK = 32
_SECONDS_PER_TASK = 900.0  # far more than any takes once it has a worker
_WARM_UP = Case(Row(Fact("name", "It"), (Fact("colour", "red"),)), "It is crimson and shiny.")


class Judges:
    """A `Judge` that any number of threads may call. It runs at most `max_workers` tasks."""

    def __init__(
        self,
        nli: NliSpec,
        cluster: Cluster,
        reservation: Reservation,
        max_workers: int,
        is_stopped: Callable[[], bool],
    ) -> None:
        self._nli, self._is_stopped = nli, is_stopped
        self._timeout = cluster.wait_timeout + _SECONDS_PER_TASK
        self._threads = PriorityPool(max_workers)
        # By default, Ray starts a new process for each task that has a GPU.
        self._task = ray.remote(num_cpus=1, num_gpus=reservation.gpus, max_calls=0)(_judge)
        # Nothing is paid for until there is a worker to check it.
        loading = [self._task.remote(nli, [_WARM_UP]) for _ in range(reservation.workers)]
        with cluster.waiting("a worker to load the entailment model"):
            while not (loaded := ray.wait(loading, timeout=1)[0]):
                pass
        self._result(loaded[0])

    def __call__(self, cases: Sequence[Case]) -> list[Findings]:
        batches = [cases[at : at + _CASES_PER_TASK] for at in range(0, len(cases), _CASES_PER_TASK)]
        return [findings for own in self._threads.map(self._run, batches) for findings in own]

    def _run(self, cases: Sequence[Case]) -> list[Findings]:
        if self._is_stopped():
            raise Failed("the run was stopped")
        return self._result(self._task.remote(self._nli, cases))

    def _result(self, task: Any) -> list[Findings]:
        try:
            found: list[Findings] | Exception = ray.get(task, timeout=self._timeout)
        except GetTimeoutError:
            raise Failed("no worker is left to check the texts") from None
        except RayError as error:
            raise Failed(f"the workers stopped: {plain(error)}") from error
        if isinstance(found, Exception):
            raise found
        return found


def _judge(nli: NliSpec, cases: Sequence[Case]) -> list[Findings] | Exception:
    try:
        return _checker(nli).decode(cases)
    except (BadRow, Failed) as error:
        return error  # not raised, since Ray would bury the message in a traceback


@cache
def _checker(nli: NliSpec) -> NliChecker:
    return nli.load(str(take_device()))
