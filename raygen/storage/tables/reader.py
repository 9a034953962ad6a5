"""What the reader of every format is given, and what it gives back."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import pyarrow as pa

from raygen.errors import Refused

MAX_ROW_SIZE = 2**20  # characters of a text record; bytes of a Parquet row's strings
TOO_LONG = "the row is over the limit of 1 MiB"
CHUNK_ROWS = 8192
CHUNK_SIZE = 4 * 2**20
_CHUNK_SIZE_A_COLUMN = 2048
_EXCERPT = 80
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t"}

Row = TypeVar("Row")


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    delimiter: str | None = None  # None: whichever the header uses
    expected: tuple[str, ...] = ()  # column names by which to find the header under a title

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise Refused(
                f"unknown encoding {self.encoding!r}: give --encoding (data.encoding in a job) "
                "a name such as utf-8, cp1252 or utf-16"
            ) from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        if self.delimiter is None:
            return
        delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise Refused(
                f"{delimiter!r} cannot be a delimiter: give --delimiter (data.delimiter in a job) "
                "one character, or the word tab"
            )
        object.__setattr__(self, "delimiter", delimiter)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. A malformed record is a row of nulls, with its cause in `errors`."""

    table: pa.Table
    errors: dict[int, str] = field(default_factory=dict)  # by offset in `table`
    continues: dict[int, int] = field(default_factory=dict)  # a continuation row's product's row

    def usable_rows(self) -> pa.Table:
        """Without the malformed rows and the continuation rows."""
        unusable = self.errors.keys() | self.continues.keys()
        usable = (at not in unusable for at in range(self.table.num_rows))
        return self.table.filter(pa.array(usable, pa.bool_()))


class Reader(Protocol):
    """One file."""

    @property
    def schema(self) -> pa.Schema: ...

    def chunks(self) -> Iterator[Chunk]: ...


@dataclass(frozen=True)
class Malformed:
    line: int
    cause: str
    text: str
    unit: str = "line"  # what `line` counts

    def __str__(self) -> str:
        return f"{self.unit} {self.line}: {self.cause}: {excerpt(self.text)}"


def excerpt(text: str) -> str:
    """The start of `text`, quoted, with no control character left to reach a terminal."""
    text = text.rstrip("\r\n")
    return repr(text[:_EXCERPT]) + ("..." if len(text) > _EXCERPT else "")


def chunk_size(columns: int) -> int:
    """Bytes in a chunk. It grows with the width, since a chunk costs time for every column."""
    return max(CHUNK_SIZE, _CHUNK_SIZE_A_COLUMN * columns)


def gather(
    records: Iterable[tuple[Row | Malformed, int]],
    blank: Row,
    build: Callable[[list[Row]], pa.Table],
    columns: int = 1,
) -> Iterator[Chunk]:
    """Group records, each given with its size, into chunks bounded in rows and in size."""
    rows: list[Row] = []
    errors: dict[int, str] = {}
    held, most = 0, chunk_size(columns)
    for record, size in records:
        if isinstance(record, Malformed):
            errors[len(rows)] = str(record)
            rows.append(blank)
        else:
            rows.append(record)
        held += size
        if len(rows) == CHUNK_ROWS or held >= most:
            yield Chunk(build(rows), errors)
            rows, errors, held = [], {}, 0
    if rows:
        yield Chunk(build(rows), errors)
