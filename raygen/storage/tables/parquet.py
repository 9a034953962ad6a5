"""Parquet, with its own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raygen.errors import Refused
from raygen.storage.location import Location
from raygen.storage.tables.files import reading
from raygen.storage.tables.reader import CHUNK_SIZE, MAX_ROW_SIZE, TOO_LONG, Chunk

# Few, since the footer understates the size of dictionary-encoded rows.
_BATCH_ROWS = 1024


@dataclass(frozen=True)
class Parquet:
    location: Location
    schema: pa.Schema

    @classmethod
    def open(cls, location: Location) -> Self:
        with _open(location) as file:
            return cls(location, file.schema_arrow)

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        with _open(self.location) as file:
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                fitting = CHUNK_SIZE * group.num_rows // max(group.total_byte_size, 1)
                size = max(1, min(_BATCH_ROWS, fitting))
                for batch in file.iter_batches(size, row_groups=[index], use_threads=False):
                    batch.validate(full=True)  # Parquet's reader lets bad UTF-8 through
                    yield _without_long_rows(pa.table(batch), start)
                    start += batch.num_rows


@contextmanager
def _open(location: Location) -> Iterator[pq.ParquetFile]:
    with reading(location), location.filesystem.open_input_file(location.path) as stream:
        try:
            # With a buffer, a large row group is read by the page and not whole.
            yield pq.ParquetFile(
                stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
        except (OSError, pa.ArrowException, UnicodeError) as error:
            raise Refused(f"cannot read {location} as Parquet; is it damaged? {error}") from error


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
