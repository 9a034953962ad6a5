"""One or more files, read as one table."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from raygen.errors import Refused
from raygen.storage.location import Location, fingerprint, in_threads
from raygen.storage.tables.columns import ColumnIndex, checked, unify
from raygen.storage.tables.delimited import Delimited
from raygen.storage.tables.files import File, find_files, reading
from raygen.storage.tables.jsonl import JsonLines
from raygen.storage.tables.pandas_types import PandasTypes, pandas_types
from raygen.storage.tables.parallel import Parallel
from raygen.storage.tables.parquet import Parquet
from raygen.storage.tables.reader import Chunk, Reader, ReadOptions

Path = str | os.PathLike[str]
_DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class _Member:
    """A file's own columns, followed by those that its folders name."""

    file: File
    reader: Reader

    @property
    def files(self) -> list[File]:
        return self.reader.files if isinstance(self.reader, Parallel) else [self.file]

    @property
    def partition(self) -> dict[str, str | None]:
        own = self.reader.schema.names
        return {key: value for key, value in self.file.partition.items() if key not in own}

    @cached_property
    def schema(self) -> pa.Schema:
        fields = [*self.reader.schema, *(pa.field(key, pa.string()) for key in self.partition)]
        return checked(pa.schema(fields), self.file.location)

    def conform(self, chunks: Iterable[Chunk], schema: pa.Schema) -> Iterator[Chunk]:
        """The reader's chunks, with the columns of `schema`."""
        names, partition = self.schema.names, self.partition.values()
        index = ColumnIndex(names)
        for chunk in chunks:
            rows = range(chunk.table.num_rows)
            constants = [
                pa.array([None if at in chunk.errors else value for at in rows], pa.string())
                for value in partition
            ]
            columns = dict(zip(names, [*chunk.table.columns, *constants], strict=True))
            ordered = [columns[index.find(name) or name] for name in schema.names]
            errors = {at: f"{self.file.name}, {why}" for at, why in chunk.errors.items()}
            yield Chunk(pa.table(ordered, schema=schema), errors)


@dataclass(frozen=True)
class Piece:
    """A file, or some of a Parquet file's row groups, which any process can read on its own."""

    _member: _Member
    _schema: pa.Schema

    def chunks(self) -> Iterator[Chunk]:
        return self._member.conform(self._member.reader.chunks(), self._schema)


@dataclass(frozen=True)
class TableSource:
    """Keeps no file open: it can be read many times, or sent to another process."""

    schema: pa.Schema
    _members: Sequence[_Member]
    _options: ReadOptions

    @classmethod
    def open(cls, path: Path, options: ReadOptions = _DEFAULTS) -> Self:
        """`path` is a file, a folder or a glob, local or a URI."""
        members = _open_members(find_files(Location.of(path)), options)
        schemas = [(each.file.location, each.schema) for each in members if each.reader.schema]
        # An empty file has no header, so it is given the expected columns.
        expected = pa.schema([(name, pa.string()) for name in dict.fromkeys(options.expected)])
        return cls(unify(schemas) if schemas else expected, members, options)

    @property
    def locations(self) -> list[Location]:
        return [file.location for member in self._members for file in member.files]

    @property
    def pandas_types(self) -> PandasTypes:
        return pandas_types(self.schema, [each.reader.schema for each in self._members])

    @property
    def is_delimited(self) -> bool:
        return all(
            isinstance(m.reader, Delimited) and m.file.format != "xlsx" for m in self._members
        )

    def csv_style(self) -> tuple[str, bool]:
        """The delimiter of a CSV file like the first one, and whether it has a byte-order mark.

        Without the mark, Excel would misread the UTF-8 file that replaces one in another encoding.
        """
        file, reader = self._members[0].file, self._members[0].reader
        if not isinstance(reader, Delimited) or reader.header is None:
            return ",", False
        if file.format == "xlsx":
            return ",", True
        with file.text(self._options.encoding) as text:
            is_marked = text.encoding != "utf-8" or text.read(1) == "\ufeff"
        delimiter = reader.header.dialect.delimiter
        return "," if delimiter == "\t" else delimiter, is_marked

    def chunks(self) -> Iterator[Chunk]:
        """Every row, in the order of the files' paths. No chunk is empty or spans two files."""
        for member in self._members:
            yield from Piece(member, self.schema).chunks()

    def pieces(self) -> Iterator[Piece]:
        """Their chunks, one piece after another, are those of `chunks`."""
        for member in self._members:
            whole = member.reader
            for reader in whole.split() if isinstance(whole, Parquet) else [whole]:
                yield Piece(replace(member, reader=reader), self.schema)

    def late_rows(self) -> Iterator[Chunk]:
        """JSON rows that introduce a key, which a sample of the first rows would miss."""
        for member in self._members:
            if isinstance(member.reader, JsonLines):  # every such reader has the same list
                return member.conform(member.reader.late_rows(), self.schema)
        return iter(())

    def digest(self) -> str:
        """A digest of the content and the read options, independent of paths and times."""
        files = [(file, member.partition) for member in self._members for file in member.files]
        hashes = in_threads(_sha256, [file for file, _ in files])
        contents = [
            [content, partition, *filter(None, [file.sheet])]
            for content, (file, partition) in zip(hashes, files, strict=True)
        ]
        options = self._options
        return fingerprint([contents, self.schema.names, options.encoding, options.delimiter])

    def stamp(self) -> list[list[Any]]:
        """Each file's name, size and time as they are now: a cheap way to notice a change."""
        return in_threads(_stamp, self.locations)


def _sha256(file: File) -> str:
    with file.open() as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _stamp(location: Location) -> list[Any]:
    with reading(location):
        info = location.info()
    return [str(location), info.size, info.mtime_ns]


def _open_members(files: Sequence[File], options: ReadOptions) -> list[_Member]:
    jsonl = [file for file in files if file.format == "jsonl"]
    opened: dict[File, Reader] = {
        reader.file: reader for reader in JsonLines.open_all(jsonl, options.encoding)
    }
    # Not in threads, since reading a workbook changes the process's warning filters.
    opened |= {file: Delimited.open(file, options) for file in files if file.format == "xlsx"}

    def reader(file: File) -> Reader:
        if file in opened:
            return opened[file]
        if file.format == "parquet":
            return Parquet.open(file.location)
        if file.format == "parallel":
            return Parallel.open(file, options.encoding)
        return Delimited.open(file, options)

    return in_threads(lambda file: _Member(file, reader(file)), files)


def read_table(path: Path, options: ReadOptions = _DEFAULTS) -> pa.Table:
    """The whole table, for data that must be complete: a malformed record is refused."""
    source = TableSource.open(path, options)
    tables = []
    for chunk in source.chunks():
        if chunk.errors:
            raise Refused(f"cannot read {Location.of(path)}: {chunk.errors[min(chunk.errors)]}")
        tables.append(chunk.table)
    return pa.concat_tables(tables) if tables else source.schema.empty_table()
