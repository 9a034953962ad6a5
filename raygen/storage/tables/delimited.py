"""CSV, TSV and Excel sheets. Every cell is a string.

Python's reader is used because its strict mode notices a stray quote and says on which line;
Arrow's would join the following rows into one cell.
"""

import csv
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from typing import Self

import pyarrow as pa

from raygen.errors import Refused
from raygen.storage.tables.columns import fold
from raygen.storage.tables.files import File
from raygen.storage.tables.header import Header, find_header
from raygen.storage.tables.reader import (
    MAX_ROW_SIZE,
    TOO_LONG,
    Chunk,
    Malformed,
    ReadOptions,
    gather,
)

_USUAL = 20  # once a column has had this many multi-line cells, further ones are trusted

Cells = Sequence[str | None]

# This limit is global to the process, and only 128 KiB by default.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_SIZE))


@dataclass(frozen=True)
class Delimited:
    file: File
    encoding: str
    header: Header | None

    @classmethod
    def open(cls, file: File, options: ReadOptions) -> Self:
        if file.format == "xlsx":
            options = replace(options, delimiter=",")
        return cls(file, options.encoding, find_header(file, options))

    @cached_property
    def schema(self) -> pa.Schema:
        names = self.header.columns.values() if self.header else ()
        return pa.schema([(name, pa.string()) for name in names])

    def chunks(self) -> Iterator[Chunk]:
        if header := self.header:
            schema = self.schema

            def build(rows: list[Cells]) -> pa.Table:
                return pa.table(list(zip(*rows, strict=True)), schema=schema)

            lines = self.file.lines(self.encoding)
            body = dropwhile(lambda line: line[0] <= header.last_line, lines)
            records = _Parser(self.file, header, body).records()
            yield from gather(records, [None] * len(schema), build, len(schema))


class _Overrun(Exception):
    """The record has passed the limit on row size."""


class _Parser:
    """Feeds lines to `csv.reader`, and keeps those of a record, to read them again if it is bad."""

    def __init__(self, file: File, header: Header, lines: Iterator[tuple[int, str]]) -> None:
        self._file, self._header, self._lines = file, header, lines
        self._to_reread: deque[tuple[int, str]] = deque()
        self._held: list[tuple[int, str]] = []
        self._size = 0
        self._multiline = Counter[int]()  # by column
        self._min_fields = max(header.columns) + 1
        self._is_one_a_line = file.format == "txt" and self._min_fields == 1
        self._blank = header.dialect.delimiter + " \t\r\n"
        self._names = list(map(_bare, header.columns.values()))
        self._named = set(self._names)
        self._longest_name = max(map(len, header.columns.values()))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self._to_reread.popleft() if self._to_reread else next(self._lines)
        self._held.append(line)
        self._size += len(line[1])
        if self._size > MAX_ROW_SIZE:
            raise _Overrun
        return line[1]

    def records(self) -> Iterator[tuple[Cells | Malformed, int]]:
        reader = self._header.dialect.reader(self)
        while True:
            self._held, self._size = [], 0
            record: Cells | Malformed
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                record = self._stray_quote()
            except _Overrun:
                record = self._overrun()
            else:
                if not self._held[0][1].strip(self._blank):
                    continue
                record = self._record(cells)
            if not isinstance(record, Malformed) and self._is_header(record):
                record = self._malformed("this is the header again")
            yield record, self._size

    def _record(self, cells: list[str]) -> Cells | Malformed:
        if not (row := self._fit(cells)):
            return self._wrong_width(cells)
        if len(self._held) == 1:
            return row
        if self._is_one_a_line:
            raise self._ambiguous(
                "but a .txt file has a text on each line: give the texts as JSON Lines, "
                "or name the file .csv if it is one"
            )
        quoting = self._header.quoting
        spanning = [at for at, cell in enumerate(cells) if "\n" in cell or "\r" in cell]
        doubted = [at for at in spanning if self._multiline[at] < _USUAL]
        if not doubted or not quoting.joins_rows(cells, doubted) or self._is_all_quoted(cells):
            self._multiline.update(spanning)
            return row
        if quoting.is_unquoted_tsv(cells):
            return self._stray_quote()
        raise self._ambiguous(
            'but the lines look like separate rows. If they are, write a cell such as 24" as '
            '"24""". If they are one row, put quotes around each of its cells, or save the table '
            "as JSON Lines or Parquet"
        )

    def _ambiguous(self, rest: str) -> Refused:
        return Refused(
            f"{self._file.location}, line {self._held[0][0]}: a quote opens here and closes on "
            f"line {self._held[-1][0]}, {rest}"
        )

    def _is_all_quoted(self, cells: list[str]) -> bool:
        """Whether every cell is properly quoted, which stray quotes would not bring about."""
        quotes = sum(line.count('"') for _, line in self._held)
        return len(cells) > 1 and quotes == sum(2 + 2 * cell.count('"') for cell in cells)

    def _is_header(self, record: Cells) -> bool:
        """Whether the header repeats, as in files joined with `cat`. One column cannot tell."""
        last = record[-1] or ""
        if len(record) < 2 or len(last) > 2 * self._longest_name + 4:
            return False
        if _bare(last) not in self._named:
            return False
        names = [_bare(cell or "") for cell in record]
        if names != self._names and len(names) > 2 and sorted(names) == sorted(self._names):
            raise Refused(
                f"{self._file.location}, line {self._held[0][0]} is the header again in another "
                "order, so the rows below would be misread: give the files in a folder, unjoined"
            )
        return names == self._names

    def _fit(self, cells: list[str]) -> list[str] | None:
        """The cells without their padding; None if they do not line up with the header."""
        columns = self._header.columns
        if len(cells) == len(columns) == self._min_fields:
            return cells
        if not self._min_fields <= len(cells) <= self._header.width:
            return None
        if any(cell.strip() for at, cell in enumerate(cells) if at not in columns):
            return None
        return [cells[at] for at in columns]

    def _wrong_width(self, cells: list[str]) -> Cells | Malformed:
        if self._later_rows() and self._first_line_is_a_row():
            return self._stray_quote()
        unquoted = len(self._held) == 1 and not self._header.quoting.quotes_cells
        if unquoted and (row := self._unquoted()):
            return row
        if self._min_fields <= len(cells) <= self._header.width:
            return self._malformed("a value is in a column that the header does not name")
        end = f" (up to line {self._held[-1][0]})" if len(self._held) > 1 else ""
        return self._malformed(
            f"{len(cells)} field(s) where the header has {self._min_fields}{end}"
        )

    def _stray_quote(self) -> Cells | Malformed:
        """Treat the record's first line as a row by itself, and parse the other lines again."""
        self._to_reread.extendleft(reversed(self._held[1:]))
        self._size = len(self._held[0][1])
        cause = 'a quote is not closed, or one inside a cell is not doubled ("")'
        return self._unquoted() or self._malformed(cause)

    def _unquoted(self) -> Cells | None:
        """The first line read without quoting, as TSV and plain text are often written."""
        line = self._held[0][1].rstrip("\r\n")
        if self._is_one_a_line:
            return [line]
        if self._header.dialect.delimiter != "\t":
            return None
        return self._fit([(self._split_line(cell) or [cell])[0] for cell in line.split("\t")])

    def _overrun(self) -> Cells | Malformed:
        if len(self._held) == 1:
            return self._malformed(TOO_LONG)
        if 2 * self._later_rows() >= self._later_lines():
            return self._stray_quote()
        # Nothing says where this record ends, so no later row could be trusted.
        raise Refused(
            f"{self._file.location}, {self._malformed(f'{TOO_LONG}, or a quote is not closed')}"
        )

    def _first_line_is_a_row(self) -> bool:
        """Whether the record's first line is a full row if its open quote is taken as text."""
        line, delimiter = self._held[0][1].rstrip("\r\n"), self._header.dialect.delimiter
        *closed, unclosed = self._split_line(f'{line}"') or [line]
        return len(closed) + unclosed.count(delimiter) + 1 >= self._min_fields

    def _later_lines(self) -> int:
        return sum(bool(line.strip(self._blank)) for _, line in self._held[1:])

    def _later_rows(self) -> int:
        """How many of the record's lines, after the first, would be good rows by themselves."""
        lines = (line for _, line in self._held[1:] if line.strip(self._blank))
        return sum(bool(self._fit(self._split_line(line))) for line in lines)

    def _split_line(self, line: str) -> list[str]:
        try:
            return list(next(self._header.dialect.reader([line])))
        except csv.Error:
            return []

    def _malformed(self, cause: str) -> Malformed:
        number, line = self._held[0]
        return Malformed(number, cause, line)


def _bare(name: str) -> str:
    return fold(name.strip('\ufeff" '))
