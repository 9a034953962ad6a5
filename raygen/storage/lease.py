"""One run at a time in a folder, on any file system, with nothing to clean up after a kill.

Each run writes a file of its own and then looks for others, so two can never both proceed.
"""

import contextlib
import logging
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from raygen.errors import Failed, Refused
from raygen.storage.location import Location

log = logging.getLogger(__name__)

RENEW_SECONDS = 5.0
LAPSE_SECONDS = 40.0
_TRIES = 4


@dataclass(frozen=True)
class Lease:
    """Can be sent to workers, who confirm it before they write."""

    file: Location

    @property
    def token(self) -> str:
        return self.file.name

    def confirm(self) -> None:
        if not self.file.exists():
            raise Failed("the output folder was removed, or another run has taken it over")


@contextlib.contextmanager
def hold(leases: Location, what: Location) -> Iterator[Lease]:
    """Keep other runs out of `what`, through a file in the folder `leases`."""
    lease = Lease(leases / uuid.uuid4().hex)
    released = threading.Event()
    renewal = threading.Thread(target=_renew_until_released, args=(lease, released), daemon=True)
    try:
        _acquire(lease, leases, what)
        renewal.start()
        yield lease
    finally:
        released.set()
        if renewal.is_alive():
            renewal.join()
        with contextlib.suppress(OSError):  # a lease that is left behind expires
            lease.file.delete()


def _acquire(lease: Lease, leases: Location, what: Location) -> None:
    for _ in range(_TRIES):
        for other in _files(leases):
            _remove_if_dead(other, lease, what)
        _write_holder(lease.file)
        if _files(leases) == [lease.file]:
            return
        # Two runs began together. Both withdraw, and the first to try again wins.
        lease.file.delete()
        time.sleep(random.SystemRandom().random())
    raise Refused(f"{what} is in use by another run")


def _remove_if_dead(other: Location, lease: Lease, what: Location) -> None:
    """Remove another run's lease if that run is dead, and refuse if it is alive."""
    with contextlib.suppress(FileNotFoundError):
        holder = other.read_json()
        if holder["machine"] == _machine():
            alive = _started(holder["pid"]) == holder["started"]
        else:
            alive = _is_renewed(other, lease)
        if alive:
            raise Refused(
                f"{what} is in use by another run (process {holder['pid']} on {holder['host']}): "
                "wait for it to end, or choose another folder"
            )
        other.delete()


def _is_renewed(other: Location, lease: Lease) -> bool:
    # Both times are read from the file system's clock, since machines' clocks differ.
    _write_holder(lease.file)
    now, written = lease.file.info().mtime, other.info().mtime
    lease.file.delete()
    if now is None or written is None:
        return False
    left = LAPSE_SECONDS - max(0.0, (now - written).total_seconds())
    if left > 0:
        log.info("another machine was using this folder; waiting up to %.0f s for it", left)
    deadline = time.monotonic() + left
    while time.monotonic() < deadline:
        time.sleep(RENEW_SECONDS / 5)
        if (latest := other.info().mtime) != written:
            return latest is not None
    return False


def _renew_until_released(lease: Lease, released: threading.Event) -> None:
    while not released.wait(RENEW_SECONDS):
        with contextlib.suppress(OSError):  # the next renewal may succeed
            if not lease.file.exists():
                return
            _write_holder(lease.file)


def _files(leases: Location) -> list[Location]:
    return [file for file in leases.children() if not file.name.startswith(("_", "."))]


def _write_holder(file: Location) -> None:
    pid = os.getpid()
    file.write_json(
        {"host": socket.gethostname(), "machine": _machine(), "pid": pid, "started": _started(pid)}
    )


def _machine() -> list[str]:
    """Equal for two processes only if a process id means the same to both."""
    marks = [socket.gethostname()]
    with contextlib.suppress(OSError):  # Linux only; tells containers apart
        marks.append(Path("/proc/sys/kernel/random/boot_id").read_text().strip())
        marks.append(str(Path("/proc/self/ns/pid").readlink()))
    return marks


def _started(pid: int) -> int | None:
    """Seconds from boot to the start of a live process, which tells a reused id apart."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return round(process.create_time() - psutil.boot_time())
    except psutil.NoSuchProcess:
        return None
