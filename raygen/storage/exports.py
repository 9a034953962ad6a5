"""Write a stream of tables as one CSV, TSV, Excel or JSON Lines file."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pydantic_core import to_json

from raygen.errors import Refused
from raygen.storage.tables.excel import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_ROWS

_EXCEL_DIGITS = 15  # a number with more is rounded
_FORMULA_STARTS = pa.array([b"=", b"+", b"-", b"@", b"\t", b"\r"])
# A signed number or a lone dash, which a spreadsheet takes for what it is.
_HARMLESS = r"^([+-][$€£]?[0-9.,]*[0-9]([eE][+-]?[0-9]+)?%?|-+)$"
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass
class CsvWriter:
    delimiter: str = ","
    byte_order_mark: bool = False
    verbatim: bool = False  # leave cells that a spreadsheet would take for formulas as they are
    guarded: int = 0  # the number of cells that were given an apostrophe

    def write(self, file: IO[bytes], names: list[str], tables: Iterable[pa.Table]) -> None:
        file.write(codecs.BOM_UTF8 if self.byte_order_mark else b"")
        header = self._guard(pa.chunked_array([names], pa.string())).to_pylist()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=self.delimiter)
        pyarrow.csv.write_csv(pa.table([[name] for name in header], names), file, options)
        for table in tables:
            columns = [self._guard(_flat(column)) for column in table.columns]
            pyarrow.csv.write_csv(pa.table(columns, names), file, options)

    def _guard(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """CSV has no types, so only an apostrophe keeps a spreadsheet from running a cell."""
        if self.verbatim or column.type != pa.string():
            return column
        starts = pc.is_in(pc.binary_slice(column.cast(pa.binary()), 0, 1), _FORMULA_STARTS)
        if not pc.any(starts).as_py():
            return column
        formulas = pc.and_not(starts, pc.match_substring_regex(column, _HARMLESS))
        self.guarded += pc.sum(formulas).as_py() or 0
        return pc.if_else(formulas, pc.binary_join_element_wise("'", column, ""), column)


class JsonLinesWriter:
    def write(self, file: IO[bytes], names: list[str], tables: Iterable[pa.Table]) -> None:
        for table in tables:
            file.writelines(_as_json(row) + b"\n" for row in table.to_pylist())


class ExcelWriter:
    @staticmethod
    def require_room(rows: int, columns: int) -> None:
        if rows >= MAX_ROWS or columns > MAX_COLUMNS:
            raise Refused(
                f"a sheet holds {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns, and this export "
                f"has {rows:,} and {columns:,}: write a .csv file, or choose fewer"
            )

    def write(self, file: IO[bytes], names: list[str], tables: Iterable[pa.Table]) -> None:
        from openpyxl import Workbook  # importing it takes a while

        workbook = Workbook(write_only=True)  # its rows go to a temporary file
        sheet = workbook.create_sheet("Sheet1")
        sheet.freeze_panes = "A2"
        try:
            sheet.append([_text_cell(sheet, name) for name in names])
            for table in tables:
                columns = [_flat(column).to_pylist() for column in table.columns]
                for row in zip(*columns, strict=True):
                    sheet.append([_cell(sheet, value) for value in row])
        finally:
            sheet.close()
        workbook.save(file)


def _cell(sheet: Any, value: Any) -> Any:
    """A number is stored as a number only if the sheet will show the same digits, unlike `007`."""
    from openpyxl.cell import WriteOnlyCell

    if value is None or value == "" or value != value:
        return None
    if isinstance(value, datetime) and value.tzinfo:  # Excel has no time zones
        return _text_cell(sheet, value.isoformat())
    if isinstance(value, float) and abs(value) != float("inf"):
        return value
    if isinstance(value, bool) or hasattr(value, "isoformat"):
        return value
    text = str(value)
    number = _PLAIN_NUMBER.fullmatch(text)
    if not number or sum(map(str.isdigit, text)) > _EXCEL_DIGITS or text.strip("0.") == "-":
        return _text_cell(sheet, text)
    cell = WriteOnlyCell(sheet, float(text) if number[1] else int(text))
    cell.number_format = f"0.{'0' * len(number[1])}" if number[1] else "0"
    return cell


def _text_cell(sheet: Any, text: str) -> Any:
    from openpyxl.cell import WriteOnlyCell

    stored = _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(stored) > MAX_CELL_LENGTH:
        raise Refused(
            f"a cell of a sheet holds {MAX_CELL_LENGTH:,} characters, and the one that begins "
            f"{text[:40]!r} has more: write a .csv file, or leave out its column"
        )
    cell = WriteOnlyCell(sheet, stored)
    cell.data_type = "s"  # openpyxl takes "=1" for a formula, and "#N/A" for an error
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True  # so that it is still text after someone has edited it
    return cell


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that a cell can hold. Names are joined by commas, and other nested values JSON."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _flat(column.cast(kind.value_type))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_null(kind):
        return column.cast(pa.string())
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    if pa.types.is_list(kind) and not len(pc.list_flatten(column)):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    if (
        pa.types.is_list(kind)
        and pa.types.is_string(kind.value_type)
        and not pc.list_flatten(column).null_count
    ):
        return pc.binary_join(column, ", ")
    cells = (None if v in (None, []) else _as_json(v).decode() for v in column.to_pylist())
    return pa.chunked_array([pa.array(cells, pa.string())])


def _as_json(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str)
