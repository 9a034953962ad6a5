"""The results of a search: their order, and the tables that show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pyarrow as pa

from raygen.metrics.objective import Resampled, paired_gain
from raygen.storage.output_folder import as_parquet

_ROWS_SHOWN = 10
# Work also varies a little with the length of the texts, and that is not worth any quality.
_SAME_WORK = 1.2


@dataclass(frozen=True)
class Row:
    """One setting that was tried. A trial that sweeps λ gives several."""

    trial: int
    settings: dict[str, Any]
    scores: dict[str, float] = field(default_factory=dict)
    status: str = "ok"  # or "stopped" (early, by ASHA), or "failed"
    detail: str | None = None
    # Only for decoding settings; see `Measured`.
    resampled: Resampled = field(default_factory=dict)
    work: float = 0.0
    rows_per_second: float | None = None


@dataclass(frozen=True)
class Goal:
    """Rows rank first by how nearly they meet the floors (minimum scores), then by the metrics."""

    metrics: Sequence[str]
    floors: Mapping[str, float] = field(default_factory=dict)
    minimise: bool = False
    tolerance: float = 0.0  # in standard errors: how far behind the best a row still ties with it

    def rank(self, rows: Sequence[Row]) -> list[Row]:
        """The rows that have scores, best first. Equals go by their work, and then keep order."""
        scored = [row for row in rows if row.scores]
        scale = self._scale(scored)

        def order(row: Row) -> tuple[float, float, float]:
            objective = fmean(row.scores[name] / scale[name] for name in self.metrics)
            return self.shortfall(row), objective if self.minimise else -objective, row.work

        return sorted(scored, key=order)

    def tied(self, ranked: Sequence[Row]) -> list[Row]:
        """The best row, and those that meet the floors as well and are within its noise."""
        scale = self._scale(ranked)

        def ties(row: Row, best: Row) -> bool:
            if not row.resampled or self.shortfall(row) > self.shortfall(best):
                return False
            gain = paired_gain(row.resampled, best.resampled, scale)
            return -gain.difference <= self.tolerance * gain.standard_error

        return [row for row in ranked if row is ranked[0] or ties(row, ranked[0])]

    def winner_first(self, rows: Sequence[Row]) -> list[Row]:
        """As `rank`, after the best of the cheapest tied rows (the one-standard-error rule)."""
        if not (ranked := self.rank(rows)):
            return []
        tied = self.tied(ranked)
        least = min(row.work for row in tied)
        winner = next(row for row in tied if row.work <= _SAME_WORK * least)
        return [winner, *(row for row in ranked if row is not winner)]

    def _scale(self, scored: Sequence[Row]) -> dict[str, float]:
        """Dividing by the best score puts the metrics on one scale, whatever the worst rows did."""
        return {
            name: max((abs(row.scores[name]) for row in scored), default=0) or 1
            for name in self.metrics
        }

    def shortfall(self, row: Row) -> float:
        """How far the row is under the floors, each as a share of the floor."""
        return sum(
            max(0, floor - row.scores[name]) / (abs(floor) or 1)
            for name, floor in self.floors.items()
        )


def to_parquet(rows: Sequence[Row], goal: Goal) -> bytes:
    """Every row: the winner, the others from best to worst, and the failed ones last."""
    ranked, tied = goal.winner_first(rows), set(map(id, goal.tied(goal.rank(rows))))
    failed = [row for row in rows if not row.scores]
    records = [
        {"rank": rank if row.scores else None, "trial": row.trial, **row.settings, **row.scores}
        | ({**_cost(row), "tied": id(row) in tied} if row.resampled else {})
        | {"status": row.status, "detail": row.detail}
        for rank, row in enumerate(ranked + failed, start=1)
    ]
    table = pa.Table.from_pylist(records)
    table = table.set_column(table.num_columns - 1, "detail", table["detail"].cast(pa.string()))
    return as_parquet(table, {})


def to_text(ranked: Sequence[Row], goal: Goal) -> str:
    """The first rows, with the metrics and the cost that decided their order."""
    settings = list(ranked[0].settings)
    metrics = list(dict.fromkeys([*goal.metrics, *goal.floors]))
    lines = [[*settings, *metrics, *_cost(ranked[0]), ""]] + [
        [
            *(show(row.settings[key]) for key in settings),
            *(f"{row.scores[name]:#.5g}" for name in metrics),
            *(f"{value:,.0f}" if value >= 10 else f"{value:.2g}" for value in _cost(row).values()),
            "" if row.status == "ok" else row.status,
        ]
        for row in ranked[:_ROWS_SHOWN]
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "".join(cell.rjust(width + 2) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def _cost(row: Row) -> dict[str, Any]:
    return {"work": row.work, "rows_per_second": row.rows_per_second} if row.resampled else {}


def show(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {show(item)}" for key, item in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)
