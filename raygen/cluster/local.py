"""A private Ray on this machine: on loopback, behind a fresh token, and gone when it is left."""

import logging
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import ray
from ray._private.utils import get_num_cpus

from raygen.cluster.settings import driver_settings, environment

_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps Ray on 127.0.0.1
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_worker_niceness": "0",
    "GLOO_SOCKET_IFNAME": _INTERFACE,
    "NCCL_SOCKET_IFNAME": _INTERFACE,
}
_OBJECT_STORE_BYTES = 512 * 2**20  # data goes through files, not through the store
_UNUSED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")


@contextmanager
def local_ray() -> Iterator[None]:
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="raygen-"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        log = logging.FileHandler(folder / "driver.log")
        stack.callback(log.close)
        stack.enter_context(driver_settings(log))
        stack.enter_context(environment(LOOPBACK | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}))
        stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        stack.callback(ray.shutdown, wait_for_processes=True)
        _start(folder)
        yield


def _start(folder: Path) -> None:
    with ExitStack() as stack:
        for service in _UNUSED_SERVICES:
            stack.enter_context(patch(f"ray._private.node.Node.{service}"))
        ray.init(
            "local",
            num_cpus=usable_cpus(),
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(folder),
        )


def usable_cpus() -> int:
    """Ray counts what the control group allows, but not the process's affinity."""
    cpus = int(get_num_cpus(override_docker_cpu_warning=True))
    if sys.platform == "linux":
        cpus = min(cpus, len(os.sched_getaffinity(0)))
    return max(1, cpus)
