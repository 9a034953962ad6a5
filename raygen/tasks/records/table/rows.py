"""Rows of a table as records: one column an attribute, or one column of `name[value]` lists."""

import ast
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from raygen.errors import BadRow
from raygen.tasks.records.table.notation import ACT, Value, parse_record

RECORD = "(record)"  # the role of a column of name[value] lists

_SAMPLE = 200  # rows; enough to recognise a column's format
_MAX_VALUE_LENGTH = 10_000  # characters. A longer cell is a document, and not a fact
_EXACT_DIGITS = 15  # a float that prints longer than this may be a widened float32
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?""")


def find_notation(table: pa.Table) -> str | None:
    """The first column that mostly holds `name[value]` lists, if there is one."""
    for name in table.column_names:
        cells = [cell for cell in table[name][:_SAMPLE].to_pylist() if cell]
        if sum(map(_is_notation, cells)) > len(cells) / 2:
            return str(name)
    return None


def read_notation(cell: Any) -> dict[str, Value]:
    record = parse_record("" if cell is None else str(cell))
    return ({ACT: record.act} if record.act else {}) | dict(record.values)


def names_in(cells: Iterable[Any], read: Callable[[Any], Mapping[str, Value]]) -> list[str]:
    """The attributes in a column of whole records. A bad cell gets its error when it is read."""
    found: dict[str, Value] = {}
    for cell in cells:
        with suppress(BadRow):
            found |= read(cell)
    return list(found)


def require_short(values: Mapping[str, Value]) -> None:
    for name, value in values.items():
        if len(value if isinstance(value, str) else "".join(value)) > _MAX_VALUE_LENGTH:
            raise BadRow(f"{name} is longer than {_MAX_VALUE_LENGTH:,} characters")


def read_columns(row: Mapping[str, Any], names: Iterable[str]) -> dict[str, Value]:
    return {name: value for name in names if (value := read_cell(row.get(name)))}


def read_cell(cell: Any) -> Value:
    """A cell as the text that a person would type for it; empty if it holds nothing."""
    if isinstance(cell, str):
        text = cell.strip()
        return _read_printed_list(text) if text[:1] == "[" and text[-1] == "]" else text
    if isinstance(cell, list | tuple):
        return tuple(str(item) for item in map(read_cell, cell) if item)
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float) and (cell.is_integer() or math.isnan(cell)):
        # A column of whole numbers turns into floats as soon as it has a gap.
        return "" if math.isnan(cell) else str(int(cell))
    if isinstance(cell, float) and len(str(cell)) > _EXACT_DIGITS:
        single = np.float32(cell)  # 19.99 as a float32 is widened to 19.989999771118164
        return str(single) if float(single) == cell else str(cell)
    return "" if cell is None else str(cell)


def _read_printed_list(text: str) -> Value:
    """pandas saves a list to CSV as `['a', 'b']`, and an array as `['a' 'b']`."""
    if _ITEM.sub("", text[1:-1]).strip(", \n"):
        return text
    try:
        items = [i if i[-1].isdigit() else ast.literal_eval(i) for i in _ITEM.findall(text)]
        return read_cell(items)
    except (ValueError, SyntaxError):
        return text


def _is_notation(cell: Any) -> bool:
    try:
        return isinstance(cell, str) and bool(parse_record(cell).values)
    except BadRow:
        return False
