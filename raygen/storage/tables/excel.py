"""A sheet of an Excel workbook, as lines of CSV, so that its header is found in the same way."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import chain, islice
from typing import Any

from raygen.errors import Refused, suggest
from raygen.storage.location import Location

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767

_LAYOUT_ROWS = 200  # the widest of these first rows gives the table's width
# Excel shows these two built-in formats in the date order of each reader's own system.
_SYSTEM_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_DATE_PUNCTUATION = re.compile(r"(?<=[dmyhs])[.,](?!0)", re.IGNORECASE)
_UNREADABLE = (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Sheet:
    location: Location
    name: str | None  # None for the first one that is not hidden

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each row that has a value, with its number in the sheet."""
        rows = ((number, cells) for number, cells in self._shown_rows() if cells)
        first = list(islice(rows, _LAYOUT_ROWS))
        width = max((len(cells) for _, cells in first), default=0)
        for number, cells in chain(first, rows):
            line = io.StringIO()
            csv.writer(line).writerow(cells + [""] * (width - len(cells)))
            yield number, line.getvalue()

    def _shown_rows(self) -> Iterator[tuple[int, list[str]]]:
        # A formula that was never calculated looks like a formatted empty cell, so a second
        # reader, which starts only when there is such a cell, looks for a formula there.
        with closing(self._rows(formulas=True)) as formulas:
            for number, row in self._rows(formulas=False):
                if blank := [at for at, cell in enumerate(row) if _may_be_formula(cell)]:
                    written = next(cells for other, cells in formulas if other == number)
                    for cell in (written[at] for at in blank if written[at].data_type == "f"):
                        raise Refused(
                            f"{self.location}, cell {cell.coordinate} has a formula that was never "
                            "calculated: open the workbook in a spreadsheet program, and save it"
                        )
                cells = list(map(_shown, row))
                while cells and not cells[-1]:
                    cells.pop()
                yield number, cells

    def _rows(self, *, formulas: bool) -> Any:
        with self._workbook(formulas) as workbook:
            sheet = self._choose(workbook.worksheets)
            sheet.reset_dimensions()  # some programs state them wrongly, which would lose rows
            for number, row in enumerate(sheet.rows, start=1):
                if number > MAX_ROWS:
                    raise Refused(f"{self.location} has over {MAX_ROWS:,} rows, Excel's own limit")
                yield number, row

    @contextmanager
    def _workbook(self, formulas: bool) -> Iterator[Any]:
        from openpyxl import load_workbook  # importing it takes a while

        location = self.location
        with location.filesystem.open_input_file(location.path) as file:
            try:
                # zipfile never gives more of a member than the size that it states here.
                unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
                if unpacked > MAX_UNPACKED_BYTES:
                    raise Refused(
                        f"{location} unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB, which is the "
                        "limit: save the sheet as CSV"
                    )
                with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                    workbook = load_workbook(
                        file, read_only=True, data_only=not formulas, keep_links=False
                    )
                yield workbook
            except _UNREADABLE as error:
                raise Refused(
                    f"{location} is damaged, has a password, or is not an .xlsx workbook: {error}"
                ) from error

    def _choose(self, sheets: list[Any]) -> Any:
        if self.name is None:
            return min(sheets, key=lambda sheet: sheet.sheet_state != "visible")
        for sheet in sheets:
            if sheet.title.casefold() == self.name.casefold():
                return sheet
        known = suggest(self.name, [sheet.title for sheet in sheets])
        raise Refused(f"{self.location} has no sheet {self.name!r}; {known}")


def _may_be_formula(cell: Any) -> bool:
    """A cell that the file does not mention has no coordinate."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


def _shown(cell: Any) -> str:
    from openpyxl.utils.escape import unescape
    from xlfmt import format_value

    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value or "")  # Excel stores a carriage return as _x000D_
    if cell.number_format in ("General", "@") and type(value) in (int, float):
        # A narrow column would show a barcode as 4.00638E+12, but Excel holds 15 digits.
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    number_format = _SYSTEM_DATES.get(cell.number_format, cell.number_format)
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    elif isinstance(value, date | time):
        if number_format == "General":
            return value.isoformat()
        # xlfmt drops the bare dots and commas of a format such as dd.mm.yyyy, but not escaped ones.
        number_format = _DATE_PUNCTUATION.sub(r"\\\g<0>", number_format)
    try:
        return str(format_value(value, number_format)).strip()
    except (ArithmeticError, ValueError):  # Excel would show ####
        return str(value)
