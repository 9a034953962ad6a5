"""A private Ray on this machine. It listens on loopback only, and needs a newly made token."""

import logging
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray._private import services
from ray._private.node import Node
from ray._private.ray_constants import PROCESS_TYPE_RAYLET
from ray._private.utils import get_num_cpus
from ray.job_config import JobConfig

from raygen.cluster.connection.reaper import MARK, watched_folder
from raygen.cluster.connection.settings import connected, environment, quiet
from raygen.errors import Refused, TooManyBadRows
from raygen.redaction import redact, register_secret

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
_RAY_PROCESS_VARIABLES = {
    "RAY_enable_metrics_collection": "0",
    "SPT_NOENV": "1",  # otherwise setting a process's title erases the variable `MARK`
}
# The dashboard's agent would have nothing to do, but the raylet would wait a second for its ports.
# A raylet must be given some command for it, and ends if that does.
_IDLE = [sys.executable, "-I", "-S", "-c", "import signal; signal.pause()"]
_NO_AGENT = [
    f"--dashboard_agent_command={subprocess.list2cmdline(_IDLE)}",
    "--metrics_agent_port=-1",
    "--metrics_export_port=-1",
    "--dashboard_agent_listen_port=-1",
]
_start_process = services.start_ray_process
_SECONDS_TO_POLL = 5.0  # for the raylet, after which Ray goes on waiting in its own way
_OBJECT_STORE_BYTES = 512 * 2**20  # data goes through files, not through the store


@contextmanager
def local_ray() -> Iterator[None]:
    import torch  # to count only the GPUs that torch can use

    token = secrets.token_hex(32)
    register_secret(token)
    with (
        watched_folder(keep_after=_needs_logs, before_keeping=_redact_files) as folder,
        closing(logging.FileHandler(folder / "driver.log")) as driver_log,
        quiet(driver_log),
        environment(LOOPBACK | {"RAY_AUTH_TOKEN": token}),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        _only_core_services(),
        _without_long_waits(),
        connected(
            "local",
            _RAY_PROCESS_VARIABLES | {MARK: str(folder)},
            num_cpus=usable_cpus(),
            num_gpus=torch.cuda.device_count(),
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            # Workers import what the driver does, not what lies in the current folder. They put
            # each entry at the front of their own path, so the entries are given last to first.
            job_config=JobConfig(
                _py_driver_sys_path=[str(Path(p).absolute()) for p in reversed(sys.path)]
            ),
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
        stack.enter_context(patch.object(services, "start_ray_process", _start_without_agent))
        # As if only the core of Ray were installed, so that nothing expects the node's agent.
        missing = "ray._private.utils.get_dashboard_dependency_error"
        stack.enter_context(patch(missing, return_value=ImportError()))
        yield


def _start_without_agent(command: list[str], kind: str, **options: Any) -> Any:
    return _start_process(command + _NO_AGENT * (kind == PROCESS_TYPE_RAYLET), kind, **options)


@contextmanager
def _without_long_waits() -> Iterator[None]:
    """Ray would sleep for a second if its raylet is not up at once, and again as it shuts down."""
    start_raylet, kill_all = Node.start_raylet, Node.kill_all_processes

    def start_and_wait(node: Node, *arguments: Any, **options: Any) -> None:
        start_raylet(node, *arguments, **options)
        end = time.monotonic() + _SECONDS_TO_POLL
        while not node.get_gcs_client().get_all_node_info() and time.monotonic() < end:
            time.sleep(0.01)

    def kill_at_once(node: Node, **options: Any) -> None:
        kill_all(node, **options | {"allow_graceful": False})  # the reaper ends the workers

    with patch.multiple(Node, start_raylet=start_and_wait, kill_all_processes=kill_at_once):
        yield


def _needs_logs(error: Exception) -> bool:
    """Ray's logs say nothing more about a wrong request or bad rows."""
    return not isinstance(error, Refused | TooManyBadRows)


def _redact_files(folder: Path) -> None:
    """Mask secrets in the logs that workers and Ray's own processes wrote."""
    for file in folder.rglob("*"):
        if file.is_file():
            text = file.read_bytes().decode(errors="surrogateescape")
            if (redacted := redact(text)) != text:
                file.write_bytes(redacted.encode(errors="surrogateescape"))
