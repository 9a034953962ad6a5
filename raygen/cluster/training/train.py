"""Train one part on a group of workers, and start again from the checkpoint when one is lost."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

from ray.train.v2.api.exceptions import TrainingFailedError

from raygen.cluster.connection.session import Cluster
from raygen.cluster.training.group import run_group
from raygen.cluster.training.worker import Files, work
from raygen.cluster.workers import wait_for_room
from raygen.config import PartSettings, TrainResources
from raygen.errors import Failed
from raygen.progress import Progress
from raygen.storage.location import Location
from raygen.tasks.steps import Results, Train

log = logging.getLogger(__name__)

_MAX_DEFAULT_WORKERS = 4  # a batch of the default size is too small to share among more
_MAX_FAILURES = 3  # attempts in a row that reach no new checkpoint
_POLL_SECONDS = 1.0


def train(
    step: Train,
    settings: PartSettings,
    needs: Results,
    folder: Location,
    cluster: Cluster,
    resources: TrainResources,
) -> None:
    files = Files(folder)
    reservation = cluster.reservation(resources.workers, resources.gpus)
    if resources.workers is None:
        reservation = replace(reservation, workers=min(reservation.workers, _MAX_DEFAULT_WORKERS))
    cluster.require_shared(folder)
    failures = 0
    while not files.weights.exists():
        saved = files.saved_step()
        verb = f"resuming from step {saved:,}" if saved else "training"
        log.info("%s: %s on %s", step.name, verb, reservation)
        wait_for_room(cluster, reservation)
        try:
            with _showing_progress(step.name, files):
                run_group(partial(work, step, settings, needs, files), reservation)
        except TrainingFailedError as error:
            _raise_if_permanent(step.name, error)
            failures = failures + 1 if files.saved_step() == saved else 0
            if failures == _MAX_FAILURES:
                raise Failed(
                    f"{step.name}: a worker was lost {failures} times in a row. If it ran out of "
                    "memory, lower batch_size or the number of workers; --debug shows Ray's report"
                ) from error
            log.warning("%s: a worker was lost", step.name)
    files.scratch.delete()


def _raise_if_permanent(name: str, error: TrainingFailedError) -> None:
    """An error that the training code itself raised would recur, so it is not retried."""
    for cause in getattr(error, "worker_failures", {}).values():
        if isinstance(cause, Failed):
            raise type(cause)(f"{name}: {cause}") from error


@contextmanager
def _showing_progress(name: str, files: Files) -> Iterator[None]:
    ended = threading.Event()

    def follow() -> None:
        with ExitStack() as stack:
            bar, last = None, False
            while not last:
                last = ended.wait(_POLL_SECONDS)
                with suppress(OSError):  # not written yet
                    now = files.progress.read_json()
                    bar = bar or stack.enter_context(Progress(name, now["steps"], "steps"))
                    bar.update(now["step"], now["note"])

    files.progress.delete()
    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join()
