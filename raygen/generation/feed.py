"""An input table, with its columns mapped to a writer's."""

import logging
from collections.abc import Iterable, Iterator

from raygen.config import TableShape
from raygen.errors import Failed, Refused
from raygen.generation.columns import cells, parse
from raygen.generation.shards import Shard, cut
from raygen.generation.view import ProductView
from raygen.progress import printable
from raygen.storage.location import Location
from raygen.storage.output_folder import InputLayout, path_digest
from raygen.storage.tables import Chunk, ReadOptions, TableSource
from raygen.tasks.writer import Request, Writer

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 1000


class Feed:
    def __init__(
        self, path: str, read: ReadOptions, limit: int | None, writer: Writer, shape: TableShape
    ) -> None:
        self.location, self.limit, self.writer, self.shape = Location.of(path), limit, writer, shape
        self._read = ReadOptions(read.encoding, read.delimiter, tuple(writer.expected_columns))
        self.source = TableSource.open(path, self._read)
        self._stamp = self.source.stamp()
        self.digest = self.source.digest()
        self._view = ProductView(shape, self.source.schema, self.source.chunks())
        sample = list(_first(self.source.chunks(), _SAMPLE_ROWS))
        self._sampled = sum(chunk.table.num_rows for chunk in sample)
        self._mapping = self._view.map_columns(writer, sample, self.source.late_rows())
        self.layout = self._view.layout(writer).with_pandas_types(self.source.pandas_types)
        self.layout.require_storable()

    def has_at_most(self, rows: int) -> bool:
        return min(self._sampled, self.limit or self._sampled) <= rows < _SAMPLE_ROWS

    def shards(self, sizes: Iterable[int] = ()) -> Iterator[Shard]:
        chunks = self.source.chunks()
        chunks = _first(chunks, self.limit) if self.limit else chunks
        return cut(self._view.extend(chunks), self.layout, sizes)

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
        try:
            now = TableSource.open(self.location.uri, self._read)
            if now.stamp() == self._stamp or now.digest() == self.digest:
                return
        except Refused:
            pass  # it was removed, or is half written
        raise Failed(
            f"{self.location} changed during the run: put it back and run the same command again, "
            "or write the new one to another folder, with --reuse to keep what is done"
        )


def _first(chunks: Iterable[Chunk], rows: int) -> Iterator[Chunk]:
    for chunk in chunks:
        yield Chunk(chunk.table.slice(0, rows), chunk.errors)
        rows -= chunk.table.num_rows
        if rows <= 0:
            return
