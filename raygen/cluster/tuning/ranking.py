"""The results of a search: their order, and the tables that show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pyarrow as pa

from raygen.storage.output_folder import as_parquet

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Row:
    """One setting that was tried. A trial that sweeps λ gives several."""

    trial: int
    settings: dict[str, Any]
    scores: dict[str, float] = field(default_factory=dict)
    status: str = "ok"  # or "stopped" (early, by ASHA), or "failed"
    detail: str | None = None


@dataclass(frozen=True)
class Goal:
    """Rows rank first by how nearly they meet the floors (minimum scores), then by the metrics."""

    metrics: Sequence[str]
    floors: Mapping[str, float] = field(default_factory=dict)
    minimise: bool = False

    def rank(self, rows: Sequence[Row]) -> list[Row]:
        """The rows that have scores, best first. Ties keep their order."""
        scored = [row for row in rows if row.scores]
        # Dividing by the best score puts the metrics on one scale, whatever the worst trials did.
        scale = {
            name: max((abs(row.scores[name]) for row in scored), default=0) or 1
            for name in self.metrics
        }

        def order(row: Row) -> tuple[float, float]:
            objective = fmean(row.scores[name] / scale[name] for name in self.metrics)
            return self.shortfall(row), objective if self.minimise else -objective

        return sorted(scored, key=order)

    def shortfall(self, row: Row) -> float:
        """How far the row is under the floors, each as a share of the floor."""
        return sum(
            max(0, floor - row.scores[name]) / (abs(floor) or 1)
            for name, floor in self.floors.items()
        )


def to_parquet(rows: Sequence[Row], goal: Goal) -> bytes:
    """Every row, best first, and the failed ones last."""
    ranked = goal.rank(rows)
    failed = [row for row in rows if not row.scores]
    records = [
        {"rank": rank if row.scores else None, "trial": row.trial, **row.settings, **row.scores}
        | {"status": row.status, "detail": row.detail}
        for rank, row in enumerate(ranked + failed, start=1)
    ]
    table = pa.Table.from_pylist(records)
    table = table.set_column(table.num_columns - 1, "detail", table["detail"].cast(pa.string()))
    return as_parquet(table, {})


def to_text(ranked: Sequence[Row], goal: Goal) -> str:
    """The best rows, with the metrics that decided their order."""
    settings = list(ranked[0].settings)
    metrics = list(dict.fromkeys([*goal.metrics, *goal.floors]))
    lines = [[*settings, *metrics, ""]] + [
        [
            *(show(row.settings[key]) for key in settings),
            *(f"{row.scores[name]:#.5g}" for name in metrics),
            "" if row.status == "ok" else row.status,
        ]
        for row in ranked[:_ROWS_SHOWN]
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "".join(cell.rjust(width + 2) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def show(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {show(item)}" for key, item in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)
