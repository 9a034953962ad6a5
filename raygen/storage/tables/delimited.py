"""CSV and TSV. Every cell is a string.

Python's reader is used because its strict mode notices a stray quote and says on which line;
Arrow's would join the following rows into one cell.
"""

import csv
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Self

import pyarrow as pa

from raygen.errors import Refused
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

log = logging.getLogger(__name__)

Cells = Sequence[str | None]

# The limit is one for the whole process, and 128 KiB by default.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_SIZE))


@dataclass(frozen=True)
class Delimited:
    file: File
    encoding: str
    header: Header | None
    _warned: set[int] = field(default_factory=set, compare=False)  # a run reads a file twice

    @classmethod
    def open(cls, file: File, options: ReadOptions) -> Self:
        return cls(file, options.encoding, find_header(file, options))

    @property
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
            records = _Parser(self.file, header, body, self._warned).records()
            yield from gather(records, [None] * len(schema), build)


class _Overrun(Exception):
    """The record has passed the limit on row size."""


class _Parser:
    """Feeds lines to `csv.reader`, and keeps those of a record, to read them again if it is bad."""

    def __init__(
        self, file: File, header: Header, lines: Iterator[tuple[int, str]], warned: set[int]
    ) -> None:
        """`warned` has the first line of the row that a warning named, if one did."""
        self._file, self._header, self._lines, self._warned = file, header, lines, warned
        self._again: deque[tuple[int, str]] = deque()
        self._held: list[tuple[int, str]] = []
        self._size = 0
        self._least = max(header.columns) + 1
        self._blank = header.dialect.delimiter + " \t\r\n"
        self._names = list(header.columns.values())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._lines)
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
                record = self._fit(cells) or self._misfit(cells)
                if self._is_header(record):
                    record = self._malformed("this is the header again")
                if len(self._held) > 1 and not isinstance(record, Malformed):
                    self._warn_if_rows_were_joined()
            yield record, self._size

    def _is_header(self, record: Cells | Malformed) -> bool:
        """As when files were joined with `cat`. One cell alone may equal its name by chance."""
        names = self._names
        if isinstance(record, Malformed) or len(names) < 2 or names[-1] not in (record[-1] or ""):
            return False
        return [(cell or "").strip('\ufeff" ') for cell in record] == names

    def _fit(self, cells: list[str]) -> list[str] | None:
        """The cells without their padding; None if they do not line up with the header."""
        columns = self._header.columns
        if len(cells) == len(columns) == self._least:
            return cells
        if not self._least <= len(cells) <= self._header.width:
            return None
        if any(cell.strip() for at, cell in enumerate(cells) if at not in columns):
            return None
        return [cells[at] for at in columns]

    def _warn_if_rows_were_joined(self) -> None:
        """Two stray quotes can pair up into valid CSV, which only the user can tell from a cell."""
        if self._warned or not self._starts_whole() or self._later_rows() < self._later_lines():
            return
        self._warned.add(self._held[0][0])
        log.warning(
            "%s, lines %d to %d are read as one row, as a quoted cell spans them; "
            "if they are separate rows, close the quote on the first",
            self._file.location,
            self._held[0][0],
            self._held[-1][0],
        )

    def _misfit(self, cells: list[str]) -> Cells | Malformed:
        if self._later_rows() and self._starts_whole():
            return self._stray_quote()
        if self._least <= len(cells) <= self._header.width:
            return self._malformed("a value is in a column that the header does not name")
        end = f" (up to line {self._held[-1][0]})" if len(self._held) > 1 else ""
        return self._malformed(f"{len(cells)} field(s) where the header has {self._least}{end}")

    def _stray_quote(self) -> Cells | Malformed:
        """Blame the record's first line alone, and read the others again."""
        self._again.extendleft(reversed(self._held[1:]))
        line = self._held[0][1]
        self._size = len(line)
        if self._header.dialect.delimiter == "\t":
            # Many programs write TSV with no quoting, so there a stray quote is just a character.
            cells = line.rstrip("\r\n").split("\t")
            if row := self._fit([(self._alone(cell) or [cell])[0] for cell in cells]):
                return row
        return self._malformed('a quote is not closed, or one inside a cell is not doubled ("")')

    def _overrun(self) -> Cells | Malformed:
        if len(self._held) == 1:
            return self._malformed(TOO_LONG)
        if 2 * self._later_rows() >= self._later_lines():
            return self._stray_quote()
        # Nothing says where this record ends, so no later row could be trusted.
        raise Refused(
            f"{self._file.location}, {self._malformed(f'{TOO_LONG}, or a quote is not closed')}"
        )

    def _starts_whole(self) -> bool:
        """Whether the record's first line has all of a row's fields, were its open quote text."""
        line, delimiter = self._held[0][1].rstrip("\r\n"), self._header.dialect.delimiter
        *closed, unclosed = self._alone(f'{line}"') or [line]
        return len(closed) + unclosed.count(delimiter) + 1 >= self._least

    def _later_lines(self) -> int:
        return sum(bool(line.strip(self._blank)) for _, line in self._held[1:])

    def _later_rows(self) -> int:
        """How many of the record's lines, after the first, would be good rows by themselves."""
        lines = (line for _, line in self._held[1:] if line.strip(self._blank))
        return sum(bool(self._fit(self._alone(line))) for line in lines)

    def _alone(self, line: str) -> list[str]:
        try:
            return list(next(self._header.dialect.reader([line])))
        except csv.Error:
            return []

    def _malformed(self, cause: str) -> Malformed:
        number, line = self._held[0]
        return Malformed(number, cause, line)
