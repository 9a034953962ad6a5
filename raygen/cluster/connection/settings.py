"""Ray's process-wide settings, changed for as long as raygen is connected and then put back.

Ray reads some settings once, when it is imported. Each is set again in the place where Ray keeps
it, so the order of imports does not matter. That takes private names, which is why raygen pins
Ray's minor version: if one moves, `patch` raises, and Ray does not start with its defaults.
"""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

TOKEN_ADVICE = (
    "put its token in ~/.ray/auth_token or RAY_AUTH_TOKEN, "
    "or set RAY_AUTH_MODE=disabled if it has none"
)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set variables for this process and those that it starts."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    _reload()
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        _reload()


def _reload() -> None:
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def quiet(log: logging.Handler) -> Iterator[None]:
    """Send to `log` what Ray would write to the terminal."""

    def relay(message: dict[str, Any], ignore_prefix: bool) -> None:
        log.handle(logging.makeLogRecord({"msg": "\n".join(message["lines"])}))

    with (
        # Core, Data, Train and Tune all reach the terminal through this one class of handler.
        patch("ray._private.log.PlainRayHandler.emit", log.handle),
        patch("ray._private.worker.print_to_stdstream", relay),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module=r"ray\b")
        yield


@contextmanager
def muted() -> Iterator[None]:
    """Discard standard error, since some warnings of Ray's C++ core cannot be turned off."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


@contextmanager
def on_signal(number: signal.Signals, handler: Callable[..., None]) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def connected(address: str, variables: Mapping[str, str], **options: Any) -> Iterator[None]:
    """`ray.init` and `ray.shutdown`, with an orderly exit on SIGTERM between them.

    `variables` are set only for the processes that `ray.init` starts.
    """
    with ExitStack() as stack:
        stack.enter_context(on_signal(signal.SIGTERM, _exit))
        stack.callback(ray.shutdown, wait_for_processes=True)
        with (
            patch.dict(os.environ, variables),
            # Under `uv run`, Ray would upload the current folder.
            patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        ):
            ray.init(address, log_to_driver=False, **options)
        stack.enter_context(on_signal(signal.SIGTERM, _exit))  # Ray's handler prints a stack dump
        yield


def _exit(number: int, frame: object) -> None:
    sys.exit(128 + number)
