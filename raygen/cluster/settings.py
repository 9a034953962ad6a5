"""Ray's process-wide settings, changed for as long as raygen is connected and then put back.

Ray reads some settings once, when it is imported. Each is set again here in the place where Ray
keeps it, so the order of imports does not matter. That takes private names, which is why raygen
pins Ray's minor version: if one moves, `patch` raises, and Ray does not start with its defaults.
"""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from ray._raylet import AuthenticationTokenLoader, Config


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


@contextmanager
def driver_settings(log: logging.Handler) -> Iterator[None]:
    """Send what Ray would print to `log`, and keep it from uploading the current folder."""
    with ExitStack() as stack:
        # Core, Data, Train and Tune all reach the terminal through this one class of handler.
        stack.enter_context(patch("ray._private.log.PlainRayHandler.emit", log.handle))
        stack.enter_context(patch("ray._private.worker.print_to_stdstream"))
        stack.enter_context(
            patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        )
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"ray\b")
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        yield


def _reload() -> None:
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
