"""Where the header of a CSV or TSV file is, and which delimiter and columns it has."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from typing import Any

from raygen.errors import Refused
from raygen.storage.tables.columns import fold, refuse_too_wide
from raygen.storage.tables.files import ENCODING_OPTION, File
from raygen.storage.tables.quotes import Quoting
from raygen.storage.tables.reader import CHUNK_SIZE, MAX_ROW_SIZE, TOO_LONG, ReadOptions, excerpt

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_TITLE_ROWS = 30
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_DELIMITER_OPTION = "--delimiter (data.delimiter in a job)"
_NAME = re.compile(r"[\w-]+")
_SENTENCE = re.compile(r"""(?:(?:\S+\s+){2}.*\S[.!?]|.*[。！？])["'”’)]*""", re.DOTALL)  # noqa: RUF001
# What values look like and names do not: a sentence, `name[value]` and `TYPE:mention`.
_VALUES = (_SENTENCE, re.compile(r"[^\[]+\[.*\]\)?"), re.compile(r"[^\W\d]\w*:\w.*"))

Lines = list[tuple[int, str]]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    spaced: bool = False  # a space follows every delimiter

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> Any:
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.spaced, strict=strict
        )


@dataclass(frozen=True)
class Header:
    dialect: Dialect
    last_line: int
    columns: dict[int, str]  # names by position; the other positions are empty padding
    width: int  # the most fields that a row may have, with its padding
    quoting: Quoting


@dataclass(frozen=True)
class _Row:
    last_line: int
    cells: list[str]

    @cached_property
    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell.strip()]

    @property
    def used_width(self) -> int:
        """The width without trailing empty cells."""
        return self.filled[-1] + 1


@dataclass(frozen=True)
class _Candidate:
    """The top of the file as one dialect splits it."""

    dialect: Dialect
    title: list[_Row]
    header: _Row
    body: list[_Row]
    hits: int  # how many expected names the header has

    @property
    def rank(self) -> tuple[int, bool, int, int]:
        """Higher is better: expected names, then several columns, then few rows that misfit."""
        width = len(self.header.cells)
        misfits = sum(
            len(row.cells) < self.header.used_width or row.used_width > width for row in self.body
        )
        # A delimiter that is absent from the header is credible only if the name is expected.
        return self.hits, width > 1, -misfits if self.hits or width > 1 else 0, width

    @property
    def is_spaced(self) -> bool:
        names = self.header.cells[1:]
        seconds = [cell for row in self.body for cell in row.cells[1:2] if cell]
        return bool(names) and all(cell.startswith(" ") for cell in names + seconds)


def find_header(file: File, options: ReadOptions) -> Header | None:
    """None if the file is empty."""
    lines = _sample(file, options.encoding)
    delimiters = options.delimiter or ("\t" if file.format == "tsv" else "") + _DELIMITERS
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0][1])):
        delimiters, lines = options.delimiter or hint[1], lines[1:]
    lines = list(dropwhile(lambda line: not line[1].strip(delimiters + " \r\n"), lines))
    expected = {fold(name) for name in options.expected}
    candidates = [found for each in delimiters if (found := _read(lines, Dialect(each), expected))]
    if not candidates:
        return None
    best = max(candidates, key=lambda candidate: candidate.rank)
    if best.is_spaced:
        best = _read(lines, Dialect(best.dialect.delimiter, spaced=True), expected) or best
    _check_text(file, lines, best)
    refuse_too_wide(len(best.header.filled), file.location)
    if not best.hits:
        _check_not_a_row(file, best, options.expected)
        for candidate in candidates if len(best.header.cells) == 1 else [best]:
            _check_not_a_title(file, candidate)
    if best.title:
        log.info("%s: the header is on line %d", file.location, best.header.last_line)
    return _header(best)


def _sample(file: File, encoding: str) -> Lines:
    lines: Lines = []
    size = filled = 0
    for number, line in file.lines(encoding):
        if lines or line.strip():
            lines.append((number, line))
            size += len(line)
            filled += bool(line.strip(_DELIMITERS + " \r\n"))
        if filled == _SAMPLE_LINES or size > CHUNK_SIZE:
            break
    return lines


def _rows(lines: Lines, dialect: Dialect) -> Iterator[_Row]:
    reader = dialect.reader((line for _, line in lines), strict=False)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield _Row(lines[reader.line_num - 1][0], cells)
    except csv.Error:  # a field over the limit: the rows above it are enough of a sample
        return


def _read(lines: Lines, dialect: Dialect, expected: set[str]) -> _Candidate | None:
    """The header is the first row, unless a later row has more of the expected names."""
    rows = list(_rows(lines, dialect))
    best = None
    for at, row in enumerate(rows[: _TITLE_ROWS + 1]):
        hits = len(expected.intersection(map(fold, row.cells)))
        widest = max((above.used_width for above in rows[:at]), default=0)
        # One cell that happens to hold an expected name must not turn the rows above into a title.
        credible = hits > 1 or (hits == 1 and (widest == 1 or row.used_width > widest))
        # Neither must several, if a row above has an expected name and as many cells.
        credible &= not (best and best.hits and len(best.header.filled) >= len(row.filled))
        if (
            best is None
            or (credible and hits > best.hits)
            or (hits and widest == 1 < row.used_width)
        ):
            best = _Candidate(dialect, rows[:at], row, rows[at + 1 :], hits)
    return best


def _check_text(file: File, lines: Lines, candidate: _Candidate) -> None:
    first = candidate.title[-1].last_line if candidate.title else 0
    text = [line for number, line in lines if first < number <= candidate.header.last_line]
    where = f"{file.location}, line {candidate.header.last_line - len(text) + 1}"
    if any("\0" in line for line in text):
        raise Refused(f"{where} is not text: if it is UTF-16, say so with {ENCODING_OPTION}")
    if sum(map(len, text)) > MAX_ROW_SIZE:
        raise Refused(f"{where}: {TOO_LONG}")
    try:
        list(candidate.dialect.reader(text))
    except csv.Error:
        raise Refused(f"{where}: a quote in the header is not closed: {excerpt(text[0])}") from None


def _check_not_a_row(file: File, candidate: _Candidate, expected: tuple[str, ...]) -> None:
    """Refuse a file without a header, whose first row would otherwise be lost."""
    cells, delimiter = candidate.header.cells, candidate.dialect.delimiter
    if _is_like_the_rows(candidate) or (file.format == "txt" and _is_plain_text(candidate)):
        name = expected[0] if len(expected) == 1 else "text"
        raise Refused(
            f"{file.location} has no header: line {candidate.header.last_line} is "
            f"{excerpt(delimiter.join(cells))}. If each line is a row, add a first "
            f"line that names the columns, such as {name!r}. Give texts of several lines as JSON "
            f'Lines, one {{"{name}": "..."}} for each'
        )


def _is_like_the_rows(candidate: _Candidate) -> bool:
    for at, cell in enumerate(candidate.header.cells):
        for form in (form for form in _VALUES if form.fullmatch(cell.strip())):
            below = [each.strip() for row in candidate.body for each in row.cells[at : at + 1]]
            if 2 * sum(bool(form.fullmatch(each)) for each in below) >= len(below):
                return True
    return False


def _is_plain_text(candidate: _Candidate) -> bool:
    """A `.txt` file is a table only if its first line clearly holds column names."""
    first, *others = cells = candidate.header.cells
    if not others:
        lengths = [len(row.cells[0]) for row in candidate.body]
        return not _NAME.fullmatch(first.strip()) or sum(lengths) < 2 * len(first) * len(lengths)
    if candidate.dialect.delimiter == "\t":
        return False
    spaced = candidate.dialect.spaced or any(cell.startswith(" ") for cell in others)
    names = [cell.strip() for cell in cells]
    return any(_SENTENCE.fullmatch(name) or (spaced and " " in name) for name in names)


def _check_not_a_title(file: File, candidate: _Candidate) -> None:
    header, body, delimiter = candidate.header, candidate.body, candidate.dialect.delimiter
    # Rows wider than the header are malformed if they are few, and the real table if not.
    wider = [at for at, row in enumerate(body) if row.used_width > header.used_width]
    if len(wider) >= max(2, len(body) / 2, 0.8 * (len(body) - min(wider, default=0))):
        raise Refused(
            f"{file.location}, line {header.last_line} names {len(header.filled)} column(s), but "
            f"the rows below have {body[wider[0]].used_width} fields split by {delimiter!r}: "
            f"{excerpt(delimiter.join(header.cells))}. If it is a title, remove it; if it "
            f"is the header, quote the cells that hold {delimiter!r}, or set "
            f"{_DELIMITER_OPTION}"
        )


def _header(candidate: _Candidate) -> Header:
    cells, body = candidate.header.cells, candidate.body
    used = {at for row in body if len(row.cells) == len(cells) for at in row.filled}
    columns = {
        at: cell.strip() or f"column_{at + 1}"
        for at, cell in enumerate(cells)
        if cell.strip() or at in used
    }
    # Padding is allowed only as wide as is usual here: a stray delimiter also adds a field.
    widths = sorted(len(row.cells) for row in body)
    usual = widths[(len(widths) - 1) // 2] if len(widths) > 1 else 0
    dialect, width = candidate.dialect, max(len(cells), usual)
    quoting = Quoting(dialect.delimiter, dialect.spaced, range(max(columns) + 1, width + 1))
    quoting = quoting.learn([row.cells for row in body])
    return Header(dialect, candidate.header.last_line, columns, width, quoting)
