"""Train one part with Ray Train, and start again from the checkpoint when a worker is lost."""

import contextlib
import logging
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.v2.api.exceptions import TrainingFailedError

from raygen.cluster.session import Claim, Cluster
from raygen.cluster.train_worker import Files, work
from raygen.cluster.workers import bundle, in_words, wait_for_room
from raygen.config import PartSettings, TrainResources
from raygen.errors import Failed
from raygen.progress import Progress
from raygen.storage.location import Location
from raygen.tasks.steps import Results, Train

log = logging.getLogger(__name__)

_LOSSES_IN_A_ROW = 4  # lost workers with no new checkpoint between them, before giving up
_SECONDS_BETWEEN_POLLS = 1.0
_OPTIONS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # how soon the end of training is noticed
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one process less; any lost worker is retried
}


def train(
    step: Train,
    settings: PartSettings,
    needs: Results,
    folder: Location,
    cluster: Cluster,
    resources: TrainResources,
) -> None:
    files = Files(folder)
    claim = cluster.claim(resources.workers, resources.gpus)
    cluster.require_shared(folder)
    losses = 0
    while not files.weights.exists():
        saved = files.saved_step()
        verb = f"resuming from step {saved:,}" if saved else "training"
        log.info("%s: %s on %s", step.name, verb, in_words(claim))
        wait_for_room(cluster, claim)
        try:
            with _showing_progress(step.name, files):
                _fit(partial(work, step, settings, needs, files), claim)
        except TrainingFailedError as error:
            _raise_our_own(step.name, error)
            losses = losses + 1 if files.saved_step() == saved else 0
            if losses == _LOSSES_IN_A_ROW:
                raise Failed(
                    f"{step.name}: a worker was lost {losses} times in a row; "
                    "if it ran out of memory, lower batch_size or the number of workers"
                ) from error
            log.warning("%s: a worker was lost", step.name)
    files.scratch.delete()


def _fit(work: Callable[[], None], claim: Claim) -> None:
    # Checkpoints are our own, so Train's storage holds nothing that must outlive an attempt.
    with (
        tempfile.TemporaryDirectory() as storage,
        patch.dict(os.environ, _OPTIONS),
        _interruptible(),
    ):
        TorchTrainer(
            lambda: work(),
            # NCCL refuses two ranks on one GPU, and gloo can sum CUDA tensors too.
            torch_config=TorchConfig("nccl" if claim.gpus == 1 and claim.workers > 1 else "gloo"),
            scaling_config=ScalingConfig(
                num_workers=claim.workers,
                use_gpu=claim.gpus > 0,
                resources_per_worker=bundle(claim),
            ),
            run_config=RunConfig(
                storage_path=storage,
                failure_config=FailureConfig(controller_failure_limit=0, max_preemption_failures=0),
            ),
        ).fit()


def _raise_our_own(name: str, error: TrainingFailedError) -> None:
    """What the training code itself raised would only be raised again."""
    for cause in getattr(error, "worker_failures", {}).values():
        if isinstance(cause, Failed):
            raise type(cause)(f"{name}: {cause}") from error


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """On Ctrl-C, Train ends its workers and exits with status 0; and it keeps the handler."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if stop.code == 0:
            raise KeyboardInterrupt from None
        raise
    finally:
        if signal.getsignal(signal.SIGINT) != handler:
            signal.signal(signal.SIGINT, handler)


@contextlib.contextmanager
def _showing_progress(name: str, files: Files) -> Iterator[None]:
    ended = threading.Event()

    def follow() -> None:
        with contextlib.ExitStack() as stack:
            progress, last = None, False
            while not last:
                last = ended.wait(_SECONDS_BETWEEN_POLLS)
                with contextlib.suppress(OSError):  # not written yet
                    now = files.progress.read_json()
                    progress = progress or stack.enter_context(
                        Progress(name, now["steps"], "steps")
                    )
                    progress.update(now["step"], now["note"])

    files.progress.delete()
    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join()
