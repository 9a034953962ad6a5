"""Add raygen's columns to tables in memory, in the caller's own process."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from raygen.errors import Refused
from raygen.generation.columns import ROW_INDEX, Layout, cells
from raygen.generation.decoder import Decoder
from raygen.generation.shards import known_results
from raygen.generation.view import ProductView
from raygen.storage.model_folder import trained_shape
from raygen.storage.tables import Chunk, fit_shape
from raygen.tasks.writer import WriterSpec


class InlineWriter:
    """Loads the model once, and keeps its cache from one table to the next."""

    def __init__(self, spec: WriterSpec, device: str) -> None:
        self._writer = spec.load(device)
        self._decoder = Decoder(self._writer, cache=True)
        self._shape = trained_shape(spec.locations)

    def layout(self, sample: pa.Table) -> Layout:
        if not fit_shape(self._shape, sample.column_names).is_flat:
            raise Refused(
                "the model reads a product's rows together, which a dataset's batches would split: "
                "use `raygen generate`, or give one row for each product, without its key and pairs"
            )
        return Layout.of(sample.schema, self._writer.map_columns(sample).columns, self._writer)

    def write(self, table: pa.Table, layout: Layout) -> pa.Table:
        rows = layout.carry(table)
        return layout.part(0, rows, self._decoder.write(cells(rows, layout.reads)))

    def write_rows(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The rows' own values are passed through unchanged, whatever their types."""
        if not all(isinstance(row, Mapping) for row in rows):
            raise Refused('each row must be a mapping of names to values, such as {"name": ...}')
        names = dict.fromkeys(name for row in rows for name in row)
        table = pa.table({str(name): _column([row.get(name) for row in rows]) for name in names})
        view = ProductView(self._shape, table.schema, [Chunk(table)])
        view.map_columns(self._writer, [Chunk(table)])
        [chunk], layout = view.extend([Chunk(table)]), view.layout(self._writer)
        known, read = known_results(chunk), cells(layout.carry(chunk.table), layout.reads)
        written = iter(self._decoder.write(r for r, k in zip(read, known, strict=True) if not k))
        results = pa.Table.from_pylist([each or next(written) for each in known], layout.results)
        carried = dict(zip(layout.carried.names, names, strict=False))
        return [
            {ROW_INDEX.name: at} | {new: row.get(old) for new, old in carried.items()} | result
            for at, (row, result) in enumerate(zip(rows, results.to_pylist(), strict=True))
        ]


def _column(values: list[Any]) -> pa.Array:
    """Values of several types are read as text, as they would be from JSON Lines."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if _is_empty(value) else str(value) for value in values])


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
