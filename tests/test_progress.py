import io
import logging
from types import SimpleNamespace

import pytest

from raygen import progress
from raygen.progress import Progress, duration


@pytest.fixture
def clock(monkeypatch, caplog):
    caplog.set_level(logging.INFO, logger="raygen")
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_lines_come_at_intervals_and_resumed_work_does_not_count_towards_the_rate(clock, caplog):
    with Progress("writing", 2000, "rows") as bar:
        for clock.now, done in [(0, 1000), (10, 1100), (20, 1200), (25, 2000)]:
            bar.update(done)
    assert caplog.messages == [
        "writing: 1,200/2,000 rows, 10 rows/s, 1 min 20 s left",
        "writing: 2,000/2,000 rows, 40 rows/s",
    ]


def test_a_terminal_gets_a_bar_in_which_text_is_not_markup(clock, caplog, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("COLUMNS", "120")
    with Progress("[red]label", 4, "rows") as bar:
        bar.update(2, note="[/oops]")
    assert "[red]label" in terminal.getvalue()
    assert "2/4 rows, [/oops]" in terminal.getvalue()
    assert caplog.messages == []


def test_duration():
    assert [duration(s) for s in (0.4, 59.6, 7500)] == ["0 s", "1 min 0 s", "2 h 5 min"]
