"""A time limit for a wait that could otherwise last for ever."""

import ctypes
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from raygen.errors import Failed

log = logging.getLogger(__name__)

WAITING = "waiting up to %g s for %s"
_QUIET_SECONDS = 5.0  # before a wait is logged, since even free resources take a moment to get


class _Expired(BaseException):
    """Not an Exception, so that nothing in the interrupted code handles it."""


@contextmanager
def deadline(what: str, seconds: float) -> Iterator[None]:
    """Log that the block is waiting for `what`, and raise `Failed` after `seconds`.

    Python can only interrupt the block between two statements, so it must wait in short steps.
    """
    thread, ended = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        if ended.wait(_QUIET_SECONDS):
            return
        log.info(WAITING, seconds, what)
        if not ended.wait(min(seconds - _QUIET_SECONDS, threading.TIMEOUT_MAX)):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Expired))

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
    except _Expired:
        raise timed_out(what, seconds) from None


def timed_out(what: str, seconds: float) -> Failed:
    return Failed(
        f"gave up after {seconds:g} s of waiting for {what}: "
        "ask for less in `resources`, or raise --wait-timeout"
    )
