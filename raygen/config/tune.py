"""What to search, and for what."""

from typing import Any

from pydantic import Field

from raygen.config.section import Section


class Range(Section):
    low: float
    high: float
    log: bool = False


# Keys are those of `decode`, or training settings such as `speaker.learning_rate`.
Space = dict[str, list[Any] | Range]


class Tune(Section):
    space: Space | None = None  # None: the task's own; empty: no search
    objective: str | list[str] = "bleu"  # several: their normalised mean
    floors: dict[str, float] | None = None  # the least that a winner must score, by metric
    trials: int = Field(default=30, ge=1)
