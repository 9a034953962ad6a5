"""Train parts side by side, each on its own group of workers. A group that loses one restarts."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial

from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.training.files import TrainingFiles
from raygen.cluster.training.group import WORKER_CLASS, Group
from raygen.cluster.training.worker import work
from raygen.cluster.waiting import WorkerWatch, wait_for_room
from raygen.config import PartSettings, TrainResources
from raygen.errors import Failed
from raygen.progress import Progress
from raygen.storage.location import Location
from raygen.tasks.steps import Results, Train

log = logging.getLogger(__name__)

_MAX_DEFAULT_WORKERS = 4  # for one part: a batch of the default size is too small for more
_MAX_FAILURES = 3  # attempts in a row that reach no new checkpoint
_POLL_SECONDS = 0.5


class PartTraining:
    """The attempts to train one part."""

    def __init__(
        self, step: Train, settings: PartSettings, needs: Results, folder: Location
    ) -> None:
        self.name = step.name
        self.folder = folder
        self.files = TrainingFiles(folder)
        self._work = partial(work, step, settings, needs, self.files)
        self._group: Group | None = None
        self._resumed_from = self._failures = 0
        self._shown = ExitStack()
        self._bar: Progress | None = None

    @property
    def is_running(self) -> bool:
        return self._group is not None

    def start(self, reservation: Reservation) -> None:
        saved = self._resumed_from = self.files.saved_step()
        verb = f"resuming from step {saved:,}" if saved else "training"
        log.info("%s: %s on %s", self.name, verb, reservation)
        self.files.progress.delete()
        self._group = Group(self._work, reservation)

    def poll(self) -> bool:
        """Whether the part is trained. If it lost a worker, it is no longer running."""
        if self._group is None or not self._group.has_ended():
            return False
        group, self._group = self._group, None
        with closing(group):
            error = group.error()
        if self.files.finished:
            return True
        # An error that the training code itself raised would recur, so it is not retried.
        for cause in getattr(error, "worker_failures", {}).values():
            if isinstance(cause, Failed):
                raise type(cause)(f"{self.name}: {cause}") from error
        advanced = self.files.saved_step() != self._resumed_from
        self._failures = 0 if advanced else self._failures + 1
        if self._failures == _MAX_FAILURES:
            raise Failed(
                f"{self.name}: a worker was lost {_MAX_FAILURES} times in a row. If it ran out of "
                "memory, lower batch_size or the number of workers; --debug shows Ray's report"
            ) from error
        log.warning("%s: a worker was lost", self.name)
        return False

    def show_progress(self) -> None:
        with suppress(OSError):  # not written yet
            now = self.files.progress.read_json()
            if self._bar is None:
                self._bar = self._shown.enter_context(Progress(self.name, now["steps"], "steps"))
            self._bar.update(now["step"], now["note"])

    def close(self) -> None:
        self._shown.close()
        if self._group is not None:
            self._group.close()


def share_workers(
    cluster: Cluster, resources: TrainResources, parts: int
) -> tuple[Reservation, int]:
    """The workers of each part, and how many parts train at once."""
    total = cluster.reservation(resources.workers, resources.gpus)
    each = max(total.workers // parts, 1)
    if resources.workers is None:
        each = min(each, _MAX_DEFAULT_WORKERS)
    return replace(total, workers=each), total.workers // each


def train(parts: Sequence[PartTraining], cluster: Cluster, each: Reservation, at_once: int) -> None:
    cluster.require_shared(*(part.folder for part in parts))
    unfinished = [part for part in parts if not part.files.finished]
    unreported = list(unfinished)  # a terminal can show one bar at a time, so they take turns
    with ExitStack() as stack:
        for part in unfinished:
            stack.callback(part.close)
        while unfinished:
            if not any(part.is_running for part in unfinished):
                wait_for_room(cluster, each)
                watch = WorkerWatch(cluster, each, WORKER_CLASS)
            for part in unfinished[:at_once]:
                if not part.is_running:
                    part.start(each)  # Ray queues it if the others have taken all the room
            time.sleep(_POLL_SECONDS)
            watch.check()
            unfinished = [part for part in unfinished if not part.poll()]
            while unreported:
                unreported[0].show_progress()
                if unreported[0] in unfinished:
                    break
                unreported.pop(0).close()
    for part in parts:
        part.files.scratch.delete()
