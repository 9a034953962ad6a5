"""The input, cut into shards of consecutive rows that are staged in the output folder."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from raygen.errors import Failed
from raygen.generation.columns import Layout, Result, continuation, failure
from raygen.storage import checksum
from raygen.storage.location import Location
from raygen.storage.tables import Chunk

MIN_ROWS = 64
MAX_ROWS = 2048
_LONG_INPUT = 1_000_000  # rows, after which shards are larger still, to keep the parts few
_MAX_ROWS_OF_A_LONG_INPUT = 4 * MAX_ROWS
_SHARDS_A_WORKER = 4
_MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class Shard:
    index: int
    start: int  # the `row_index` of its first row
    rows: pa.Table
    known: list[Result | None]  # for each row, its result if that needs no decoding

    def save(self, folder: Location) -> None:
        known = pa.array([found and json.dumps(found) for found in self.known], pa.large_string())
        table = self.rows.append_column("", known)
        table = table.replace_schema_metadata({"start": str(self.start)})
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
            stream.write_table(table)
        content = checksum.sign(bytes(sink.getvalue()) + checksum.BLANK)
        shard_file(folder, self.index).write_bytes(content)

    @classmethod
    def load(cls, folder: Location, index: int) -> Self:
        file = shard_file(folder, index)
        if not checksum.is_intact(content := file.read_bytes()):
            raise Failed(f"{file} is damaged: run the same command again to continue")
        table = pa.ipc.open_stream(content).read_all()
        last = table.num_columns - 1
        known = [text and json.loads(text) for text in table.column(last).to_pylist()]
        return cls(index, int(table.schema.metadata[b"start"]), table.remove_column(last), known)


def shard_file(folder: Location, index: int) -> Location:
    return folder / f"{index:06d}.arrow"


def is_staged(folder: Location, index: int) -> bool:
    try:
        return checksum.is_intact(shard_file(folder, index).read_bytes())
    except FileNotFoundError:
        return False


def cut(
    chunks: Iterable[Chunk], layout: Layout, sizes: Iterable[int] = (), workers: int = 1
) -> Iterator[Shard]:
    """At least one shard, however few the rows. `sizes` repeats the start of an earlier cut.

    The total is not known until the input ends. So a shard is a share of the rows before it, which
    spreads a short input over the workers, and at most that share of the rows that are left, so
    that the workers finish together (guided self-scheduling: Polychronopoulos and Kuck 1987).
    """
    share = _SHARDS_A_WORKER * max(workers, 2)
    rows = layout.carried.empty_table()
    known: list[Result | None] = []
    index = start = 0
    unread, fixed = iter(chunks), iter(sizes)
    while True:
        given = next(fixed, None)
        most = MAX_ROWS if start < _LONG_INPUT else _MAX_ROWS_OF_A_LONG_INPUT
        size = given or min(most, max(MIN_ROWS, start // share))
        tables, held = [rows], rows.nbytes
        while len(known) < (given or size * share) and (given or held < _MAX_BYTES):
            if (chunk := next(unread, None)) is None:
                size = given or min(size, max(MIN_ROWS, len(known) // share))
                break
            tables.append(layout.carry(chunk.table))
            held += chunk.table.nbytes
            known += known_results(chunk)
        rows = pa.concat_tables(tables)
        size = min(size, len(known))
        while not given and size > 1 and rows.slice(0, size).nbytes > _MAX_BYTES:
            size //= 2
        if index and not size:
            return
        yield Shard(index, start, rows.slice(0, size), known[:size])
        rows, known = rows.slice(size), known[size:]
        index, start = index + 1, start + size


def known_results(chunk: Chunk) -> list[Result | None]:
    """The results of the malformed rows and the continuation rows, and None for the others."""
    known = {at: failure(cause) for at, cause in chunk.errors.items()}
    known |= {at: continuation(product) for at, product in chunk.continues.items()}
    return list(map(known.get, range(chunk.table.num_rows)))
