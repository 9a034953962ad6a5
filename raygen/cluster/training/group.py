"""One group of training workers, from Ray Train, joined in a torch process group."""

import socket
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
import torch
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import get_device
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from torch import distributed as dist

from raygen.cluster.connection.session import Reservation
from raygen.cluster.training.backend import NoProcessGroup
from raygen.cluster.workers import library_options, take_device

_OPTIONS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # how soon the end of training is noticed
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # saves a process; lost workers are retried anyway
}
# Each starts a process that we have no use for. The cleaner also needs the dashboard, and without
# one it holds up the end of every run by 12 s.
_UNUSED_CALLBACKS = ("DatasetsCallback", "PlacementGroupCleanerCallback")


def run_group(work: Callable[[torch.device], None], reservation: Reservation) -> None:
    """Call `work` on every worker, once. Raises `TrainingFailedError` if any of them fails."""

    def start() -> None:
        if reservation.gpus and torch.cuda.is_available():
            torch.cuda.set_device(get_device())  # it sees the GPUs of its node's other workers too
        device = take_device()
        if reservation.workers > 1:
            # NCCL refuses two ranks on one GPU, and gloo can sum CUDA tensors too.
            _join("nccl" if device.type == "cuda" and reservation.gpus == 1 else "gloo")
        work(device)

    # Checkpoints are our own, so Train's storage holds nothing that must outlive this call.
    with tempfile.TemporaryDirectory() as storage, library_options(_OPTIONS):
        _Trainer(
            start,
            backend_config=NoProcessGroup(),
            scaling_config=ScalingConfig(
                num_workers=reservation.workers,
                use_gpu=reservation.gpus > 0,
                resources_per_worker=reservation.bundle,
            ),
            run_config=RunConfig(  # type: ignore[arg-type]
                storage_path=storage,
                failure_config=FailureConfig(controller_failure_limit=0, max_preemption_failures=0),
            ),
        ).fit()


def _join(backend: str) -> None:
    """Workers on one node rendezvous at a file, as torch's TCP store listens on all interfaces."""
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    if rank > 0:
        address = None
    elif context.get_local_world_size() == workers:
        address = Path(context.get_storage().local_working_directory, uuid.uuid4().hex).as_uri()
    else:
        host = ray.util.get_node_ip_address()
        with socket.create_server((host, 0)) as free:
            address = f"tcp://{host}:{free.getsockname()[1]}"
    dist.init_process_group(
        backend, broadcast_from_rank_zero(address), rank=rank, world_size=workers
    )


class _Trainer(DataParallelTrainer):
    """Stops its workers on Ctrl-C, and then lets `KeyboardInterrupt` through."""

    _controller: Any = None

    def fit(self) -> Any:
        try:
            return super().fit()
        except KeyboardInterrupt:
            if self._controller is not None:
                self._controller.abort.remote()
            raise

    def _register_sigint_handler(self, controller: Any) -> None:
        self._controller = controller  # Train's handler would exit, and stay after the run

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [each for each in callbacks if type(each).__name__ not in _UNUSED_CALLBACKS]
