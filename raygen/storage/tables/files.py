"""From a file, folder or glob to the files to read, in order, and their bytes and lines."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from raygen.errors import Refused
from raygen.storage.location import Location
from raygen.storage.tables.excel import Sheet
from raygen.storage.tables.reader import MAX_ROW_SIZE

Format = Literal["csv", "tsv", "txt", "jsonl", "parquet", "parallel", "xlsx"]

MENTIONS_MARK = "mention_src"  # in the name of the first of InjType's parallel files

_FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".txt": "txt",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}
_GZIP = (".gz", ".gzip")
_BOOKKEEPING = ("_", ".", "~$")  # the last is Excel's lock on a workbook that is open
_SHEET = re.compile(r"(.*?\.xlsx)#(.+)", re.IGNORECASE)
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOTES = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_ACCEPTED = "raygen reads .csv, .tsv, .xlsx, .json, .jsonl and .parquet files, and gzipped text"
ENCODING_OPTION = "--encoding (data.encoding in a job)"


@dataclass(frozen=True)
class File:
    location: Location
    format: Format
    name: str  # its path below the folder that was asked for
    sheet: str | None = None  # of a workbook, if one was named

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that Hive's `key=value` folders stand for."""
        pairs = (folder.split("=", 1) for folder in self.name.split("/")[:-1] if "=" in folder)
        return {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, text in pairs}

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        """The file's bytes, decompressed."""
        location = self.location
        with (
            reading(location),
            location.filesystem.open_input_stream(location.path, compression=None) as raw,
        ):
            stream = io.BufferedReader(raw, 2**20)
            # `x.parquet.gz` is a common name for plain Parquet with gzip inside.
            zipped = self.format != "parquet" and location.name.lower().endswith(_GZIP)
            yield gzip.GzipFile(fileobj=stream) if zipped else stream

    @contextmanager
    def text(self, encoding: str) -> Iterator[io.TextIOWrapper]:
        """A UTF-16 byte-order mark, as in Excel's "Unicode text", overrides `encoding`."""
        with self.open() as stream:
            encoding = "utf-16" if stream.peek(2).startswith(_UTF16_MARKS) else encoding
            yield io.TextIOWrapper(stream, encoding, newline="")

    def lines(self, encoding: str) -> Iterator[tuple[int, str]]:
        """Numbered lines with their ends. One over the limit is cut just past it."""
        if self.format == "xlsx":
            with reading(self.location):
                yield from Sheet(self.location, self.sheet).lines()
            return
        with self.text(encoding) as text:
            number = 0
            try:
                while line := text.readline(MAX_ROW_SIZE + 2):
                    number += 1
                    rest = line
                    while len(rest) > MAX_ROW_SIZE and rest[-1] not in "\r\n":
                        rest = text.readline(MAX_ROW_SIZE + 2)
                    yield number, line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError as error:
                raise self.undecodable(text.encoding, _where(error, number)) from None

    def undecodable(self, encoding: str, where: str = "") -> Refused:
        return Refused(
            f"{self.location} is not {encoding} text{where}: save it as UTF-8, or name its "
            f"encoding, such as cp1252 or utf-16, with {ENCODING_OPTION}"
        )


def _where(error: UnicodeError, lines_read: int) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    line = lines_read + error.object.count(b"\n", 0, error.start) + 1
    return f" (byte 0x{error.object[error.start]:02x} near line {line})"


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """Turn what goes wrong with a file into a refusal that names it."""
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Refused(f"{location} is damaged, or is not gzip: {error}") from error
    except (OSError, pa.ArrowException) as error:
        raise Refused(f"cannot read {location}: {error}") from error


def find_files(location: Location) -> list[File]:
    with reading(location):
        kind = location.info().type
        if kind == fs.FileType.NotFound and (named := _SHEET.fullmatch(location.name)):
            return [
                replace(file, sheet=named[2]) for file in find_files(location.parent / named[1])
            ]
        if kind == fs.FileType.File:
            return [File(location, _format(location, "export it as one of those"), location.name)]
        if kind == fs.FileType.Unknown:
            raise Refused(f"{location} is a pipe, which cannot be read twice: save it to a file")
        root, pattern = (location, []) if kind == fs.FileType.Directory else _split_glob(location)
        found = sorted(set(_walk(root, pattern)))
    if not found:
        raise Refused(f"{location} has no tables" if not pattern else f"no file matches {location}")
    fix = "move it away, or choose files with a glob such as '*.csv'"
    return [File(root / name, _format(root / name, fix), name) for name in map("/".join, found)]


def _format(file: Location, fix: str) -> Format:
    name = PurePosixPath(file.name.lower())
    suffix = name.with_suffix("").suffix if name.suffix in _GZIP else name.suffix
    if suffix not in _FORMATS:
        raise Refused(f"cannot read {file}: {_ACCEPTED}; {fix}")
    return "parallel" if suffix == ".txt" and MENTIONS_MARK in file.name else _FORMATS[suffix]


def _split_glob(location: Location) -> tuple[Location, list[str]]:
    """The deepest folder that exists under its literal name, and the pattern below it."""
    root, pattern = location.parent, [location.name]
    while root != root.parent and root.info().type != fs.FileType.Directory:
        root, pattern = root.parent, [root.name, *pattern]
    if not any(mark in part for part in pattern for mark in "*?["):
        raise Refused(f"{location} does not exist")
    return root, pattern


def _walk(folder: Location, pattern: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Paths below `folder` that match; where the pattern ends at a folder, all that it holds."""
    if pattern and pattern[0] == "**":
        yield from _walk(folder, pattern[1:])
    for name, is_folder in folder.entries().items():
        if not _matches(name, pattern[0] if pattern else "*"):
            continue
        deeper = pattern if pattern and pattern[0] == "**" else pattern[1:]
        if is_folder:
            yield from ((name, *parts) for parts in _walk(folder / name, deeper))
        elif not deeper:
            yield (name,)


def _matches(name: str, pattern: str) -> bool:
    if name.startswith(_BOOKKEEPING) and not pattern.startswith(name[0]):
        return False
    if pattern == "*" and _NOTES.fullmatch(name):
        return False
    return name == pattern or fnmatchcase(name, pattern)
