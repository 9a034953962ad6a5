"""A small process that clears up after a local Ray, even if the driver is killed outright.

Without it, Ray's workers and agents can outlive a killed driver by a minute or more.
"""

import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

log = logging.getLogger(__name__)

MARK = "RAYGEN_RAY_FOLDER"  # a process with the folder in this variable belongs to that Ray
_KEEP, _REMOVE = b"k", b"r"
_MAX_TMPDIR_BYTES = 23  # the paths of Ray's Unix sockets, below it, are limited to 103 bytes


@contextmanager
def watched_folder(
    keep_after: Callable[[Exception], bool], before_keeping: Callable[[Path], None]
) -> Iterator[Path]:
    """A folder for Ray's sockets and logs.

    On leaving, the marked processes are killed, and the folder is removed unless `keep_after` is
    true of the error.
    """
    short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_TMPDIR_BYTES
    folder = tempfile.mkdtemp(prefix="raygen-", dir=None if short else "/tmp")
    command = [sys.executable, "-P", __file__, folder]
    reaper = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    order = _REMOVE
    try:
        yield Path(folder)
    except Exception as error:
        if keep_after(error):
            order = _KEEP
            log.info("Ray's logs are in %s", folder)
        raise
    finally:
        reaper.communicate(order)
        if order == _KEEP:
            before_keeping(Path(folder))


def _watch(folder: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager signals every process
    order = sys.stdin.buffer.read(1)  # empty if the driver died
    while _kill_marked(folder):  # repeated, since a process may have been starting another
        time.sleep(0.02)
    if order != _KEEP:
        shutil.rmtree(folder, ignore_errors=True)


def _kill_marked(folder: str) -> bool:
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == folder:
                process.kill()
                found = True
    return found


if __name__ == "__main__":
    _watch(sys.argv[1])
