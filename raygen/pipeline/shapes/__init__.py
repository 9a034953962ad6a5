"""Recognise continuation rows and pairs of columns in a shop's export, for `raygen init`."""

import pyarrow as pa

from raygen.config import TableShape
from raygen.pipeline.shapes.pairs import find_pairs
from raygen.pipeline.shapes.variants import find_variants
from raygen.storage.tables.products import as_cell

_MAX_CELLS = 2_000_000  # that are looked at


def find_shape(table: pa.Table) -> TableShape:
    if not table.num_rows:
        return TableShape()
    table = table.slice(0, _MAX_CELLS // table.num_columns)
    columns = {name: list(map(as_cell, table[name].to_pylist())) for name in table.column_names}
    pairs = find_pairs(columns)
    # Pairs are no evidence of continuation rows, which may or may not repeat an option's name.
    paired = {*pairs, *pairs.values()}
    others = {name: cells for name, cells in columns.items() if name not in paired}
    return TableShape(variants=find_variants(others) if others else None, pairs=pairs)
