"""An input table, with its columns mapped to a writer's."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from raygen.config import TableShape
from raygen.errors import Failed, Refused
from raygen.generation.columns import cells, parse
from raygen.generation.shards import MIN_ROWS, Shard, cut
from raygen.generation.view import ProductView
from raygen.progress import printable
from raygen.storage.location import Location
from raygen.storage.output_folder import InputLayout, path_digest
from raygen.storage.tables import Chunk, Piece, ReadOptions, TableSource
from raygen.storage.tables.files import find_files
from raygen.tasks.writer import Request, Writer

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 1000


class Feed:
    def __init__(
        self, path: str, read: ReadOptions, limit: int | None, writer: Writer, shape: TableShape
    ) -> None:
        self.location, self.limit, self.writer, self.shape = Location.of(path), limit, writer, shape
        self._read = ReadOptions(read.encoding, read.delimiter, tuple(writer.expected_columns))
        self._files = find_files(self.location)
        self.source = TableSource.open(path, self._read)
        self._stamp = self.source.stamp()
        self.readers: Callable[[Iterable[Piece]], Iterator[Chunk]] | None = None  # in parallel
        self._view = ProductView(shape, self.source.schema, self.source.chunks())
        sample = list(_first(self.source.chunks(), _SAMPLE_ROWS))
        self._sampled = sum(chunk.table.num_rows for chunk in sample)
        self._mapping = self._view.map_columns(writer, sample, self.source.late_rows())
        self.layout = self._view.layout(writer).with_pandas_types(self.source.pandas_types)
        self.layout.require_storable()

    @cached_property
    def digest(self) -> str:
        """Made only once it is needed, which for a new folder is while the workers start."""
        digest = self.source.digest()
        if self._is_touched():
            raise Failed(f"{self.location} changed as the run began: run the same command again")
        return digest

    @property
    def min_shards(self) -> int:
        """About how many shards the first rows alone make."""
        return math.ceil(min(self._sampled, self.limit or self._sampled) / MIN_ROWS)

    def has_at_most(self, rows: int) -> bool:
        return min(self._sampled, self.limit or self._sampled) <= rows < _SAMPLE_ROWS

    def shards(self, sizes: Iterable[int] = (), workers: int = 1) -> Iterator[Shard]:
        chunks = self.readers(self.source.pieces()) if self.readers else self.source.chunks()
        chunks = _first(chunks, self.limit) if self.limit else chunks
        return cut(self._view.extend(chunks), self.layout, sizes, workers)

    @cached_property
    def input_layout(self) -> InputLayout:
        delimiter, is_marked = self.source.csv_style()
        return InputLayout(
            columns=dict(zip(self.layout.carried.names, self.source.schema.names, strict=False)),
            files=list(map(path_digest, self.source.locations)),
            delimiter=delimiter,
            byte_order_mark=is_marked,
            is_delimited=self.source.is_delimited,
        )

    def why_empty(self) -> str | None:
        """Why no row can be given to the model, or None if some row can."""
        first = None
        for shard in self.shards():
            for row, known in zip(cells(shard.rows, self.layout.reads), shard.known, strict=True):
                if isinstance(parsed := known or parse(self.writer, row), Request):
                    return None
                first = first or parsed.get("detail")
        return f"has only rows that are errors (the first: {first})" if first else "has no rows"

    def log_columns(self) -> None:
        for label, names in [
            ("expressed", self._mapping.expressed),
            ("only carried", self._mapping.carried),
            ("trained, but not in the input", self._mapping.lacking),
        ]:
            log.info("%s: %s", label, printable(", ".join(names)) or "none")

    def require_unchanged(self) -> None:
        if not self._is_touched():
            return
        with suppress(Refused):  # it was removed, or is half written
            now = TableSource.open(self.location.uri, self._read)
            stamp = now.stamp()
            if now.digest() == self.digest:
                self._stamp = stamp
                return
        raise Failed(
            f"{self.location} changed during the run: put it back and run the same command again, "
            "or write the new one to another folder, with --reuse to keep what is done"
        )

    def _is_touched(self) -> bool:
        try:
            return find_files(self.location) != self._files or self.source.stamp() != self._stamp
        except Refused:
            return True


def _first(chunks: Iterable[Chunk], rows: int) -> Iterator[Chunk]:
    for chunk in chunks:
        yield Chunk(chunk.table.slice(0, rows), chunk.errors)
        rows -= chunk.table.num_rows
        if rows <= 0:
            return
