"""The output folder: Parquet parts, a record of what made them, and work in progress.

A shard is done if and only if its part exists. All other files have names that start with `_` and
do not end in `.parquet`, so Parquet readers skip them.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs
from pydantic import AliasChoices, BaseModel, Field

from raygen.errors import Damaged, Refused
from raygen.storage import checksum, lease
from raygen.storage.location import Location, fingerprint
from raygen.storage.manifest import format_for, read_manifest

BOOKKEEPING = "_raygen"
SUCCESS = "_SUCCESS"
SUMMARY = "_summary.json"

CONTINUATION = "continuation"  # the status of a row that belongs to another row's product
PRODUCT_ROW = "product_row"  # the column with the `row_index` of that other row
PRODUCT_PREFIX = "product_"  # of a column with a value that a product's rows make up together
KEPT = "kept"  # the column that says whether a text is the input's own, under --keep-column

_PART = re.compile(r"part-(\d{6,})\.parquet")
_HALF_WRITTEN = re.compile(rf"_({_PART.pattern}|{SUCCESS}|{SUMMARY})\.\w+\.partial")
# The key of `shards` in a partial manifest, which an earlier release must not take for a whole one.
_FIRST_SHARDS = "first_shards"
_NOTES_KEY = b"raygen"
_CHECKSUM_KEY = b"raygen.checksum"


class Origin(BaseModel):
    """Everything that determines the output's rows."""

    input: str  # a digest
    limit: int | None
    writer: dict[str, Any]  # the model, and each setting

    def fingerprint(self) -> str:
        return fingerprint(self.model_dump())


class InputLayout(BaseModel):
    """What an export needs in order to give the input back as it was."""

    columns: dict[str, str]  # maps the output's name for each input column to its own name
    files: list[str] = []  # the `path_digest` of each, so that an export does not replace one
    delimiter: str = ","
    byte_order_mark: bool = False
    is_delimited: bool = False  # every file was CSV or TSV, in which a formula was live already


class OutputManifest(BaseModel):
    format_version: int = format_for(None)
    origin: Origin
    columns: dict[str, str]  # maps the task's name for each column it read to the output's name
    shards: list[int] = Field(validation_alias=AliasChoices("shards", _FIRST_SHARDS))  # their sizes
    is_partial: bool = False  # the input has not been read to its end, so there may be more shards
    input: InputLayout | None = None  # None in a folder from before `raygen export`


@dataclass(frozen=True)
class OutputFolder:
    location: Location

    @property
    def work(self) -> Location:
        """Temporary files, which are deleted once every part is written."""
        return self.location / BOOKKEEPING / "work"

    @contextmanager
    def held(self) -> Iterator[lease.Lease]:
        """Keep other runs out. A run that is refused leaves no empty folders behind."""
        leases = self.location / BOOKKEEPING / "leases"
        made = [self.work, leases, leases.parent]
        if not self.location.exists():
            made.append(self.location)
        try:
            with lease.hold(leases, self.location) as held:
                yield held
        finally:
            if self.location.is_local and not self._manifest_file.exists():
                for folder in made:
                    with suppress(OSError):
                        Path(folder.path).rmdir()

    def manifest(self) -> OutputManifest | None:
        file = self._manifest_file
        if not file.exists():
            return None
        advice = "remove the folder, or choose another"
        return read_manifest(OutputManifest, file, self.location, advice)

    def foreign_entries(self) -> list[str]:
        """The entries that raygen did not write. Refuses any that could be mistaken for output."""
        if self.location.info().type == fs.FileType.File:
            raise Refused(f"{self.location} is a file: the output must be a folder")
        # Listed first, since a live run writes its manifest before any of the files it owns.
        names = [entry.name for entry in self.location.children()]
        manifest = self.manifest()
        own = {BOOKKEEPING}
        if manifest:
            own |= {SUCCESS, SUMMARY, *(self.part(i).name for i in range(len(manifest.shards)))}
        found = [name for name in names if name not in own and not _HALF_WRITTEN.fullmatch(name)]
        for name in found:
            is_output = name in (SUCCESS, SUMMARY) or name.endswith(".parquet")
            if _PART.fullmatch(name) or (is_output and not manifest):
                raise Refused(
                    f"{self.location} holds {name}, which raygen did not write and which would be "
                    "taken for part of the output: choose another folder"
                )
        return found

    def refuse_overlap(self, input: Location, files: Iterable[Location]) -> None:
        """A run must not write over its input, nor read its own output when it is resumed."""
        output, pattern = self.location.resolved, input.resolved
        parts = {output / self.part(index).name for index in self.published()}
        for file in (each.resolved for each in files):
            if file in parts or file.is_relative_to(output / BOOKKEEPING):
                raise Refused(f"the input is part of {self.location}: write to another folder")
        part = output / self.part(0).name
        for path in [part, *part.parents]:
            in_reach = "**" in pattern.parts or len(path.parts) == len(pattern.parts)
            if path == pattern or (in_reach and fnmatchcase(str(path), str(pattern))):
                raise Refused(
                    f"the output would be read as part of the input {input}: "
                    "write to a folder outside it"
                )

    def begin(self, manifest: OutputManifest) -> None:
        """Replace an earlier run. Its manifest goes last, so its parts are never left unlisted."""
        self._delete_parts()
        self.extend(manifest)

    def extend(self, manifest: OutputManifest) -> None:
        """Store a manifest that lists all the parts that there are."""
        content = manifest.model_dump()
        if manifest.is_partial:
            content[_FIRST_SHARDS] = content.pop("shards")
        self._manifest_file.write_json(content)

    def discard(self) -> None:
        """Delete all that a run has written."""
        self._delete_parts()
        self._delete_work()
        self._manifest_file.delete()

    def reopen(self) -> None:
        (self.location / SUCCESS).delete()
        (self.location / SUMMARY).delete()

    def finish(self, summary: Mapping[str, Any], *, success: bool) -> None:
        self._delete_work()
        manifest = self.manifest()
        version = manifest.format_version if manifest else format_for(None)
        (self.location / SUMMARY).write_json({"format_version": version, **summary})
        if success:
            (self.location / SUCCESS).write_bytes(b"")

    @property
    def succeeded(self) -> bool:
        return (self.location / SUCCESS).exists()

    def part(self, index: int) -> Location:
        return self.location / f"part-{index:06d}.parquet"

    def published(self) -> list[int]:
        matches = (_PART.fullmatch(entry.name) for entry in self.location.children())
        return sorted(int(match[1]) for match in matches if match)

    def write_part(self, index: int, table: pa.Table, notes: Mapping[str, Any]) -> None:
        self.part(index).write_bytes(as_parquet(table, notes))

    def read_part(self, index: int, columns: list[str] | None = None) -> pa.Table:
        return self._open(index).read(columns, use_threads=False)

    def read_rows(self, most: int, columns: list[str]) -> pa.Table:
        """The first rows."""
        tables: list[pa.Table] = []
        for index in self.published():
            if sum(map(len, tables)) < most:
                tables.append(self.read_part(index, columns))
        return pa.concat_tables(tables).slice(0, most)

    def read_footer(self, index: int) -> tuple[int, dict[str, Any]]:
        """The number of rows in a part, and the notes that it was written with."""
        footer = self._open(index).metadata
        return footer.num_rows, json.loads((footer.metadata or {}).get(_NOTES_KEY, b"{}"))

    def staged(self, origin: Origin) -> Location:
        """One folder for each origin, so new shards can be staged before old parts are deleted."""
        return self.work / origin.fingerprint()

    @property
    def _manifest_file(self) -> Location:
        return self.location / BOOKKEEPING / "manifest.json"

    def _delete_parts(self) -> None:
        self.reopen()
        for index in self.published():
            self.part(index).delete()

    def _delete_work(self) -> None:
        self.work.delete()
        for entry in self.location.children():
            if _HALF_WRITTEN.fullmatch(entry.name):
                entry.delete()

    def _open(self, index: int) -> pq.ParquetFile:
        return open_parquet(self.part(index))


def path_digest(file: Location) -> str:
    return fingerprint(str(file.resolved))


def is_part(file: Location) -> bool:
    return bool(_PART.fullmatch(file.name)) and (file.parent / BOOKKEEPING).exists()


def as_parquet(table: pa.Table, notes: Mapping[str, Any]) -> bytes:
    # In memory first: a writer that fails on an object store publishes the rows it has so far.
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink, table.schema, compression="zstd", write_page_checksum=True
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_NOTES_KEY: json.dumps(notes)})
        writer.add_key_value_metadata({_CHECKSUM_KEY: checksum.BLANK})
    return checksum.sign(bytes(sink.getvalue()))


def open_parquet(location: Location) -> pq.ParquetFile:
    """Open a file that `as_parquet` wrote, verifying every byte. Raises `Damaged`."""
    content = location.read_bytes()
    try:
        if checksum.is_signed(content) and not checksum.is_intact(content):
            raise ValueError("its checksum does not match")
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        if not checksum.is_signed(content):  # format 1 has no checksum, so decode it as a test
            file.read(use_threads=False).validate(full=True)
    except (ValueError, OSError, pa.ArrowException) as error:
        advice = "run the command that wrote it again"
        raise Damaged(f"{location} is damaged: {advice}") from error
    return file
