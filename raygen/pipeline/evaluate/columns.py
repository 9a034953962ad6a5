"""Which columns of a table to be scored hold the inputs, and which the texts."""

import contextlib
from collections.abc import Iterable, Sequence
from statistics import fmean

import pyarrow as pa

from raygen.errors import BadRow, Refused
from raygen.metrics import coverage
from raygen.metrics.text import tidy, tidy_lines
from raygen.storage.tables import ColumnIndex, as_text
from raygen.tasks.records.table import rows
from raygen.tasks.records.table.notation import Record, Value, parse_record

_PROSE_WORDS = 6  # the mean length at which a column holds sentences rather than values


def texts_of(table: pa.Table, column: str) -> list[str]:
    """A column's texts, keeping line breaks, since they separate the sentences of a summary."""
    return [tidy_lines(as_text(cell, "\n")) for cell in table[column].to_pylist()]


def find_text(table: pa.Table, inputs: Iterable[str], file: str, option: str) -> str:
    """The only column that is not an input, or else the only one of them that holds sentences."""
    taken = set(map(ColumnIndex(table.column_names).find, inputs))
    rest = [
        name for name in table.column_names if name not in taken and not _is_notation(table, name)
    ]
    prose = [
        name
        for name in rest
        if fmean([len(t.split()) for t in texts_of(table, name) if t] or [0]) >= _PROSE_WORDS
    ]
    if len(rest) != 1 and len(prose) != 1:
        columns = listed(table.column_names)
        raise Refused(f"which column of {file} holds the texts? Give {option}: it has {columns}")
    return str((prose or rest)[0])


def find_inputs(table: pa.Table, text: str, file: str) -> list[str]:
    """The column in `name[value]` notation, or else all but the texts and the rows' ids."""
    others = [name for name in table.column_names if name != text]
    notations = [name for name in others if _is_notation(table, name)]
    if not others:
        raise Refused(f"{file} has only the column {text!r}: it needs the inputs beside the texts")
    if len(notations) > 1:
        raise Refused(
            f"which of {listed(notations)} in {file} holds the inputs? Give --input-column"
        )
    return notations or [name for name in others if not _is_id(table, name, text)] or others


def records_of(table: pa.Table, columns: Sequence[str]) -> list[Record]:
    """Each row's input, in a form that depends neither on the file's format nor on spacing."""
    return [
        _record(dict(zip(columns, row, strict=True)))
        for row in zip(*(table[name].to_pylist() for name in columns), strict=True)
    ]


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def _record(cells: dict[str, object]) -> Record:
    values = {name: _value(cell) for name, cell in cells.items()}
    first, *others = values.values()
    if not others and isinstance(first, str) and "[" in first:
        with contextlib.suppress(BadRow):  # a malformed input is used as plain text
            return parse_record(first)
    return Record({name: value for name, value in values.items() if value})


def _value(cell: object) -> Value:
    value = rows.read_cell(cell)
    return tidy(value) if isinstance(value, str) else tuple(map(tidy, value))


def _is_notation(table: pa.Table, column: str) -> bool:
    return rows.find_notation(table.select([column])) is not None


def _is_id(table: pa.Table, column: str, text: str) -> bool:
    """Whether the column holds a code that differs on every row and that the texts do not state.

    If it counted as part of the input, no two references would be grouped together.
    """
    cells = texts_of(table, column)
    if len(set(cells)) < len(cells) or not all(any(map(str.isdigit, cell)) for cell in cells):
        return False
    return coverage([{column: cell} for cell in cells], texts_of(table, text))[column] < 0.5
