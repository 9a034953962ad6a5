"""The one place that reads users' tables: CSV, TSV, JSON Lines and Parquet."""

from raygen.storage.tables.columns import (
    ColumnIndex,
    as_text,
    find_column,
    holds_codes,
    longest_column,
    need_column,
    require_text,
)
from raygen.storage.tables.pandas_types import PandasTypes, pandas_metadata
from raygen.storage.tables.reader import MAX_ROW_SIZE, Chunk, ReadOptions
from raygen.storage.tables.source import Source, read_table

__all__ = [
    "MAX_ROW_SIZE",
    "Chunk",
    "ColumnIndex",
    "PandasTypes",
    "ReadOptions",
    "Source",
    "as_text",
    "find_column",
    "holds_codes",
    "longest_column",
    "need_column",
    "pandas_metadata",
    "read_table",
    "require_text",
]
