"""A private Ray on this machine: on loopback, behind a fresh token, and gone when it is left."""

import logging
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from ray._private.utils import get_num_cpus
from ray.job_config import JobConfig

from raygen.cluster.settings import connected, environment, quiet
from raygen.errors import Failed

log = logging.getLogger(__name__)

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
_NO_METRICS = {"RAY_enable_metrics_collection": "0"}
_OBJECT_STORE_BYTES = 512 * 2**20  # data goes through files, not through the store
_LONGEST_PARENT = 23  # of Ray's folder: a Unix socket's path has room for only 103 bytes


@contextmanager
def local_ray() -> Iterator[None]:
    import torch  # a GPU that torch cannot use is no GPU

    with (
        _scratch_folder() as folder,
        closing(logging.FileHandler(folder / "driver.log")) as driver_log,
        quiet(driver_log),
        environment(LOOPBACK | _NO_METRICS | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        _only_core_services(),
        connected(
            "local",
            num_cpus=usable_cpus(),
            num_gpus=torch.cuda.device_count(),
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            # Workers import what the driver does, not what lies in the current folder.
            job_config=JobConfig(_py_driver_sys_path=[str(Path(p).absolute()) for p in sys.path]),
            _temp_dir=str(folder),
        ),
    ):
        yield


def usable_cpus() -> int:
    """Ray counts what the control group allows, but not the process's affinity."""
    cpus = int(get_num_cpus(override_docker_cpu_warning=True))
    if sys.platform == "linux":
        cpus = min(cpus, len(os.sched_getaffinity(0)))
    return max(1, cpus)


@contextmanager
def _only_core_services() -> Iterator[None]:
    """Leave out the processes that serve a dashboard, an autoscaler and streamed logs.

    The first starts even with the dashboard off, and asks cloud metadata addresses where it is.
    """
    with ExitStack() as stack:
        for service in ("api_server", "monitor", "log_monitor"):
            stack.enter_context(patch(f"ray._private.node.Node.start_{service}"))
        # As if only the core of Ray were installed: the node's agent then opens no HTTP port.
        missing = "ray._private.utils.get_dashboard_dependency_error"
        stack.enter_context(patch(missing, return_value=ImportError()))
        yield


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A folder for Ray's sockets and logs, kept only after a failure that they may explain."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_PARENT
    folder = Path(tempfile.mkdtemp(prefix="raygen-", dir=None if short else "/tmp"))
    keep = False
    try:
        yield folder
    except Exception as error:
        keep = type(error) is Failed or not isinstance(error, Failed)
        raise
    finally:
        if keep:
            log.info("Ray's logs are in %s", folder)
        else:
            shutil.rmtree(folder, ignore_errors=True)
