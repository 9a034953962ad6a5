"""What pandas needs in a Parquet file's metadata to read each column without loss.

Without it, a column of integers that has a null is read as floats, which rounds large ids.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

Entry = dict[str, Any]  # one of the `columns` of pandas' metadata
PandasTypes = list[Entry | None]  # None for a column that needs no entry


def pandas_types(schema: pa.Schema, files: Sequence[pa.Schema]) -> PandasTypes:
    """Each column's pandas entry if all files agree on it, or else a nullable type for integers."""
    written = [_entries(each) for each in files if each]
    types: PandasTypes = []
    for field in schema:
        first, *others = [each.get(field.name) for each in written] or [None]
        agreed = first and all(other and _kind(other) == _kind(first) for other in others)
        types.append(first if agreed else _nullable(field.type))
    return types


def pandas_metadata(names: Sequence[str], types: PandasTypes) -> dict[str, str] | None:
    """An index of the input stays a column, as it is to every other reader."""
    columns = [
        entry | {"name": name, "field_name": name}
        for name, entry in zip(names, types, strict=True)
        if entry
    ]
    described = {"index_columns": [], "column_indexes": [], "columns": columns}
    return {"pandas": json.dumps(described)} if columns else None


def _entries(schema: pa.Schema) -> dict[str, Entry]:
    with suppress(ValueError, KeyError, TypeError, AttributeError):  # none, or another program's
        return {entry["field_name"].strip(): entry for entry in schema.pandas_metadata["columns"]}
    return {}


def _kind(entry: Entry) -> tuple[Any, Any]:
    return entry.get("pandas_type"), entry.get("numpy_type")


def _nullable(kind: pa.DataType) -> Entry | None:
    if not pa.types.is_integer(kind):
        return None
    sign = "Int" if pa.types.is_signed_integer(kind) else "UInt"
    return {"pandas_type": str(kind), "numpy_type": f"{sign}{kind.bit_width}", "metadata": None}
