"""Connect to a running cluster.

The address, token and versions are checked first: Ray would retry for minutes, or crash.
"""

import json
import logging
import os
import platform
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._common.usage.usage_lib import get_cluster_metadata
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.services import canonicalize_bootstrap_address_or_die
from ray._private.utils import check_version_info
from ray._raylet import GcsClient  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError, RayError

from raygen.cluster.connection.settings import TOKEN_ADVICE, connected, muted, quiet
from raygen.cluster.submission.package import staged_raygen
from raygen.errors import Refused

_TIMEOUT_SECONDS = 20


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    with quiet(logging.NullHandler()), ExitStack() as stack:
        head = _find_head(address)
        with muted():
            _check_head(head)
        with staged_raygen() as folder:
            code = {} if _job_has_code() else {"py_modules": [str(folder / "raygen")]}
            stack.enter_context(connected(head, {}, runtime_env=code))
        yield


def _find_head(address: str) -> str:
    if "://" in address:
        raise Refused(
            "a URL is an address for `raygen submit`; "
            "to join from one of a cluster's nodes, give `auto` or the head's HOST:PORT"
        )
    try:
        head: str = canonicalize_bootstrap_address_or_die(address)
        host, _, port = head.rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), _TIMEOUT_SECONDS).close()
    except (ValueError, OverflowError):
        raise Refused(f"{address!r} is not a cluster's address: give `auto` or HOST:PORT") from None
    except OSError as error:
        raise _no_cluster(address) from error
    return head


def _check_head(head: str) -> None:
    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)
        client = GcsClient(address=head)
        nodes = client.get_all_node_info(timeout=_TIMEOUT_SECONDS).values()
        versions = get_cluster_metadata(client)
    except AuthenticationError:
        raise Refused(f"wrong or missing token for the cluster at {head}: {TOKEN_ADVICE}") from None
    except (RayError, OSError) as error:
        raise _no_cluster(head) from error
    if versions:
        _check_versions(versions)
    if not any(Path(node.raylet_socket_name).exists() for node in nodes):
        raise Refused(f"this machine is not a node of the cluster at {head}: use `raygen submit`")


def _check_versions(theirs: dict[str, Any]) -> None:
    try:
        check_version_info(theirs, "")
    except RuntimeError:
        raise Refused(
            f"the cluster runs Ray {theirs['ray_version']} on Python {theirs['python_version']}, "
            f"but this is Ray {ray.__version__} on Python {platform.python_version()}: "
            "install the same versions on both"
        ) from None


def _no_cluster(address: str) -> Refused:
    return Refused(
        f"no Ray cluster answers at {address}: check --address and RAY_ADDRESS, "
        "or leave both out to run on this machine"
    )


def _job_has_code() -> bool:
    """Whether this is a submitted job, whose workers get the same files as its driver."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    return bool({"working_dir", "py_modules"} & set(job.get("runtime_env", ())))
