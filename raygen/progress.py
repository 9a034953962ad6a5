"""Progress on standard error: a bar on a terminal, and plain lines at intervals elsewhere."""

import logging
import sys
import time
from typing import Self

from rich import progress as bars
from rich.console import Console

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15.0


class Progress:
    """The rate is measured from the first update, so start-up and resumed work do not skew it."""

    def __init__(self, label: str, total: int | None, unit: str) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._first: tuple[float, int] | None = None
        self._logged_at = time.monotonic()
        self._unlogged = ""
        self._bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=24),
            bars.TextColumn("{task.fields[state]}", markup=False),
            console=Console(stderr=True),
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)),
        )
        self._task = self._bar.add_task(label, total=total, state="")

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.disable:
            self._log()
        else:
            self._bar.stop()

    def set_total(self, total: int) -> None:
        self._total = total
        self._bar.update(self._task, total=total)

    def update(self, done: int, note: str = "") -> None:
        """`done` is the count so far, not an increment."""
        now = time.monotonic()
        state = ", ".join(
            filter(None, [self._count(done), *self._rate_and_time_left(done, now), note])
        )
        self._bar.update(self._task, completed=done, state=state)
        self._unlogged = state
        if self._bar.disable and now - self._logged_at >= SECONDS_BETWEEN_LINES:
            self._log()

    def _count(self, done: int) -> str:
        of_total = "" if self._total is None else f"/{self._total:,}"
        return f"{done:,}{of_total} {self._unit}"

    def _rate_and_time_left(self, done: int, now: float) -> list[str]:
        began, done_before = self._first = self._first or (now, done)
        if done <= done_before or now <= began:
            return []
        rate = (done - done_before) / (now - began)
        parts = [f"{rate:,.0f} {self._unit}/s" if rate >= 100 else f"{rate:.3g} {self._unit}/s"]
        if self._total is not None and done < self._total:
            parts.append(f"{duration((self._total - done) / rate)} left")
        return parts

    def _log(self) -> None:
        if self._unlogged:
            log.info("%s: %s", self._label, self._unlogged)
        self._logged_at, self._unlogged = time.monotonic(), ""


def duration(seconds: float) -> str:
    """Format a duration, as in `42 s`, `3 min 20 s` or `5 h 12 min`."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours:,} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def printable(text: str) -> str:
    """A user's text on one line, with control characters escaped so that it is safe to print."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
