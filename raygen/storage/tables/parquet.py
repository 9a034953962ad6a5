"""Parquet, with its own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raygen.errors import Refused
from raygen.storage.location import Location
from raygen.storage.output_folder import is_part, open_parquet
from raygen.storage.tables.files import reading
from raygen.storage.tables.reader import MAX_ROW_SIZE, TOO_LONG, Chunk, chunk_size

# Small, since the footer understates the size of dictionary-encoded rows.
_BATCH_ROWS = 1024
_PIECE_ROWS = 2**18  # at least, since each piece opens the file again


@dataclass(frozen=True)
class Parquet:
    location: Location
    schema: pa.Schema
    groups: range | None = None  # the row groups to read, if not all
    start: int = 0  # the number of rows before them

    @classmethod
    def open(cls, location: Location) -> Self:
        with _open(location) as file:
            stored = file.schema_arrow
        return cls(location, pa.schema(map(_without_views, stored), stored.metadata))

    def split(self) -> Iterator[Self]:
        """Readers for consecutive row groups."""
        with _open(self.location) as file:
            sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
        first = start = 0
        for stop, end in enumerate(accumulate(sizes), 1):
            if end - start >= _PIECE_ROWS or stop == len(sizes):
                yield replace(self, groups=range(first, stop), start=start)
                first, start = stop, end

    def chunks(self) -> Iterator[Chunk]:
        start = self.start
        with _open(self.location) as file:
            for index in self.groups or range(file.num_row_groups):
                for table in self._row_group(file, index):
                    yield _without_long_rows(table, start)
                    start += table.num_rows

    def _row_group(self, file: pq.ParquetFile, index: int) -> Iterator[pa.Table]:
        group, names = file.metadata.row_group(index), self.schema.names
        fitting = chunk_size(len(names)) * group.num_rows // max(group.total_byte_size, 1)
        size, start = max(1, min(_BATCH_ROWS, fitting)), 0
        # Categorical columns are read whole, since each batch would copy all of their categories.
        categorical = {field.name for field in self.schema if pa.types.is_dictionary(field.type)}
        whole = file.read_row_group(index, list(categorical), use_threads=False)
        whole.validate(full=True)  # Parquet's reader lets bad UTF-8 through
        others = [name for name in names if name not in categorical] if categorical else None
        for batch in file.iter_batches(size, [index], others, use_threads=False):
            batch.validate(full=True)
            beside = whole.slice(start, batch.num_rows)
            columns = [
                pa.chunked_array(map(_compact, beside[name].chunks))
                if name in categorical
                else batch[name]
                for name in names
            ]
            yield pa.table(columns, schema=self.schema)
            start += batch.num_rows


@contextmanager
def _open(location: Location) -> Iterator[pq.ParquetFile]:
    with reading(location):
        own = open_parquet(location) if is_part(location) else None
    if own is not None:
        yield own
        return
    with reading(location), location.filesystem.open_input_file(location.path) as stream:
        try:
            # With a buffer, a large row group is read by the page and not whole.
            yield pq.ParquetFile(
                stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
        except (OSError, pa.ArrowException, UnicodeError) as error:
            raise Refused(f"cannot read {location} as Parquet; is it damaged? {error}") from error


def _without_views(field: pa.Field) -> pa.Field:
    """Arrow cannot yet pick rows from its view types, which hold the same as the plain ones."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_without_views, kind)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        build = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return field.with_type(build(_without_views(kind.value_field)))
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return field.with_type(next((to for view, to in plain.items() if kind == view), kind))


def _compact(column: pa.Array) -> pa.Array:
    """Drop unused categories, or every slice of the column would carry all of the file's."""
    if not pa.types.is_dictionary(column.type) or len(column.dictionary) <= _BATCH_ROWS:
        return column
    used = column.indices.drop_null().unique().sort()
    indices = pc.index_in(column.indices, used).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(
        indices, column.dictionary.take(used), ordered=column.type.ordered
    )


def _without_long_rows(table: pa.Table, start: int) -> Chunk:
    lengths = [
        pc.binary_length(column).fill_null(0).cast(pa.int64())
        for column in table.columns
        if column.type in (pa.string(), pa.large_string())
    ]
    if not lengths:
        return Chunk(table)
    too_long = pc.greater(reduce(pc.add, lengths), MAX_ROW_SIZE)
    errors = {
        at: f"row {start + at + 1}: {TOO_LONG}" for at in pc.indices_nonzero(too_long).to_pylist()
    }
    if errors:
        kept = [None if at in errors else at for at in range(table.num_rows)]
        table = table.take(pa.array(kept, pa.int64()))
    return Chunk(table, errors)
