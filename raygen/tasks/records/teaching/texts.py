"""The teacher's texts as a CSV file, which the user may edit in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from raygen.errors import BadRow, Refused
from raygen.storage.location import Location
from raygen.storage.tables import ReadOptions, need_column, read_table
from raygen.tasks.records.table.notation import Value
from raygen.tasks.records.table.rows import read_cell
from raygen.tasks.records.table.splits import Example
from raygen.tasks.splits import usable

# A spreadsheet would run such a cell as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@]")


def as_table(examples: Sequence[Example], columns: Sequence[str], target: str | None) -> pa.Table:
    """Every cell is a string. Without `target`, the table has no texts."""
    cells = {name: [_cell(values.get(name)) for values, _ in examples] for name in columns}
    cells |= {target: [text for _, text in examples]} if target else {}
    return pa.table({name: pa.array(own, pa.string()) for name, own in cells.items()})


def write_texts(file: Location, table: pa.Table) -> None:
    content = io.StringIO()
    rows = [table.column_names, *(row.values() for row in table.to_pylist())]
    csv.writer(content).writerows([_guarded(cell or "") for cell in row] for row in rows)
    file.write_bytes(content.getvalue().encode("utf-8-sig"))  # Excel needs the mark to read UTF-8


def read_texts(file: Location, facts: Sequence[str], target: str) -> list[Example]:
    try:
        table = read_table(file.uri, ReadOptions(expected=(target,)))
    except Refused as error:
        raise Refused(f"{error}. The teacher's texts must be saved as CSV in UTF-8") from error
    table = table.rename_columns(list(map(_unguarded, table.column_names)))
    columns = {name: need_column(name, table, str(file)) for name in (*facts, target)}

    def example(row: dict[str, Any]) -> Example:
        cells = {name: _unguarded(row[column] or "") for name, column in columns.items()}
        values = {name: value for name in facts if (value := read_cell(cells[name]))}
        if not (values and cells[target].strip()):
            raise BadRow("it has no text" if values else "it has no facts")
        return values, cells[target].strip()

    return usable(table.to_pylist(), example, str(file))


def _cell(value: Value | None) -> str | None:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else value


def _guarded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
