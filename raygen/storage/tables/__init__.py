"""The one place that reads users' tables: CSV, TSV, Excel, JSON and Parquet."""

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
from raygen.storage.tables.products import Products, as_products, fit_shape, require_shape
from raygen.storage.tables.reader import MAX_ROW_SIZE, Chunk, ReadOptions
from raygen.storage.tables.source import Piece, TableSource, read_table

__all__ = [
    "MAX_ROW_SIZE",
    "Chunk",
    "ColumnIndex",
    "PandasTypes",
    "Piece",
    "Products",
    "ReadOptions",
    "TableSource",
    "as_products",
    "as_text",
    "find_column",
    "fit_shape",
    "holds_codes",
    "longest_column",
    "need_column",
    "pandas_metadata",
    "read_table",
    "require_shape",
    "require_text",
]
