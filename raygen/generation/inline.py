"""Tables in memory to the same tables with raygen's columns, in the caller's own process."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from raygen.errors import Refused
from raygen.generation.columns import Layout, cells
from raygen.generation.decoder import Decoder
from raygen.tasks.writer import WriterSpec


class InlineWriter:
    """Loads the model once, and keeps its cache from one table to the next."""

    def __init__(self, spec: WriterSpec, device: str) -> None:
        self._writer = spec.load(device)
        self._decoder = Decoder(self._writer, cache=True)

    def layout(self, sample: pa.Table) -> Layout:
        return Layout.of(sample.schema, self._writer.bind(sample).columns, self._writer)

    def write(self, table: pa.Table, layout: Layout) -> pa.Table:
        rows = layout.carry(table)
        return layout.part(0, rows, self._decoder.write(cells(rows, layout.reads)))


def as_table(rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """With every key that any row has, where `Table.from_pylist` takes only the first row's."""
    listed, columns = list(rows), {}
    if not all(isinstance(row, Mapping) for row in listed):
        raise Refused('each row must be a mapping of column names to values, such as {"name": ...}')
    for name in dict.fromkeys(name for row in listed for name in row):
        try:
            columns[str(name)] = pa.array([row.get(name) for row in listed], from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise Refused(f"the values of {name!r} are not all of one type: {error}") from error
    return pa.table(columns)
