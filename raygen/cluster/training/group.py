"""One group of training workers, from Ray Train, joined in a torch process group."""

import os
import socket
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil
import ray
import torch
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import get_device
from ray.train.v2._internal.constants import get_env_vars_to_propagate
from ray.train.v2._internal.execution.controller import TrainController
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from torch import distributed as dist

from raygen.cluster.connection.session import Reservation
from raygen.cluster.training.backend import NoProcessGroup
from raygen.cluster.workers import library_options, take_device

WORKER_CLASS = "RayTrainWorker"
_OPTIONS = {
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "1e7",  # --wait-timeout limits this wait instead
    "RAY_WARN_BLOCKING_GET_INSIDE_ASYNC": "0",  # as Train sets it
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # how soon the end of training is noticed
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # saves a process; lost workers are retried anyway
}
# Each starts a process that we have no use for. The cleaner also needs the dashboard, and without
# one it holds up the end of every run by 12 s.
_UNUSED_CALLBACKS = ("DatasetsCallback", "PlacementGroupCleanerCallback")


class Group:
    """Starts the workers and calls `work` once on each, without waiting for them."""

    def __init__(self, work: Callable[[torch.device], None], reservation: Reservation) -> None:
        # Checkpoints are our own, so Train's storage holds nothing that must outlive the group.
        self._storage = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        with library_options(_OPTIONS):
            trainer = _BackgroundTrainer(
                lambda: work(_set_up(reservation)),
                backend_config=NoProcessGroup(),
                scaling_config=ScalingConfig(
                    num_workers=reservation.workers,
                    use_gpu=reservation.gpus > 0,
                    resources_per_worker=reservation.bundle,
                ),
                run_config=RunConfig(  # type: ignore[arg-type]
                    name=uuid.uuid4().hex,  # the default is the time, which two groups may share
                    storage_path=self._storage.name,
                    failure_config=FailureConfig(
                        controller_failure_limit=0, max_preemption_failures=0
                    ),
                ),
            )
            trainer.fit()
        self._controller = trainer.controller
        self._ended = self._controller.run.remote()

    def has_ended(self) -> bool:
        return bool(ray.wait([self._ended], timeout=0)[0])

    def error(self) -> Exception | None:
        """Call this once the group has ended."""
        ray.get(self._ended)
        result: Any = ray.get(self._controller.get_result.remote())
        return result.error or None

    def close(self) -> None:
        """Stop the workers, if they are still running."""
        if not self.has_ended():
            self._controller.abort.remote()
        self._storage.cleanup()


def _set_up(reservation: Reservation) -> torch.device:
    if reservation.gpus and torch.cuda.is_available():
        torch.cuda.set_device(get_device())  # a worker also sees the GPUs of its node's others
    device = take_device()
    if reservation.workers > 1:
        # NCCL refuses two ranks on one GPU, and gloo can sum CUDA tensors too.
        _join("nccl" if device.type == "cuda" and reservation.gpus == 1 else "gloo")
    return device


def _join(backend: str) -> None:
    """Workers on one node rendezvous at a file, as torch's TCP store listens on all interfaces."""
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    host = ray.util.get_node_ip_address()
    # gloo would use the address of the host's name, which on many machines is a loopback one.
    for interface, addresses in psutil.net_if_addrs().items():
        if any(each.address == host for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    if rank > 0:
        address = None
    elif context.get_local_world_size() == workers:
        address = Path(context.get_storage().local_working_directory, uuid.uuid4().hex).as_uri()
    else:
        with socket.create_server((host, 0)) as free:
            address = f"tcp://{host}:{free.getsockname()[1]}"
    dist.init_process_group(
        backend, broadcast_from_rank_zero(address), rank=rank, world_size=workers
    )


class _BackgroundTrainer(DataParallelTrainer):
    """`fit` only creates the controller. Train's own blocks, and exits the process on Ctrl-C."""

    controller: Any = None

    def _initialize_and_run_controller(self, **arguments: Any) -> Any:
        actor = ray.remote(
            num_cpus=0,
            label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
            runtime_env={"env_vars": get_env_vars_to_propagate()},
        )(TrainController)
        self.controller = actor.remote(**arguments)
        return SimpleNamespace(error=None)

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [each for each in callbacks if type(each).__name__ not in _UNUSED_CALLBACKS]
