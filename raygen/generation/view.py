"""What a writer reads of a table: the rows as they are, or the products that they make up.

A product's value that is not simply a cell of its first row, such as the colours of all its
variants, becomes a further column of the output. Workers, `--reuse` and `show` then need to know
nothing of variants, and a user can see what the model was given.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from raygen.config import TableShape
from raygen.generation.columns import Layout
from raygen.storage.output_folder import PRODUCT_PREFIX
from raygen.storage.tables import Chunk, Products, fit_shape
from raygen.tasks.writer import ColumnMapping, Writer

log = logging.getLogger(__name__)


class ProductView:
    def __init__(self, shape: TableShape, schema: pa.Schema, chunks: Iterable[Chunk]) -> None:
        """Reads all of `chunks`, unless the table is flat."""
        self._schema, self._shape = schema, fit_shape(shape, schema.names)
        self._products = None if self._shape.is_flat else Products(self._shape, schema, chunks)
        self._reads: dict[str, str] = {}
        self._added: dict[str, pa.Field] = {}  # by the product's own name for the column
        if shape.variants and not self._shape.variants:
            log.info("the input lacks the columns of data.variants, so each row is a product")

    def map_columns(
        self, writer: Writer, sample: Iterable[Chunk], late_rows: Iterable[Chunk] = ()
    ) -> ColumnMapping:
        """Match the table's first rows to the writer. Call it before the methods below."""
        if products := self._products:
            schema, chunks = products.schema, [view for _, view in products.views(sample)]
        else:
            schema, chunks = self._schema, [*sample, *late_rows]
        tables = [schema.empty_table(), *(chunk.usable_rows() for chunk in chunks)]
        mapping = writer.map_columns(pa.concat_tables(tables))
        taken = {name.casefold() for name in self._schema.names}
        for key, column in mapping.columns.items():
            if products and not products.is_unchanged(column) and column not in self._added:
                name = PRODUCT_PREFIX + column
                while name.casefold() in taken:
                    name = PRODUCT_PREFIX + name
                taken.add(name.casefold())
                self._added[column] = schema.field(column).with_name(name)
            self._reads[key] = self._added[column].name if column in self._added else column
        return mapping

    def layout(self, writer: Writer) -> Layout:
        schema = pa.schema([*self._schema, *self._added.values()])
        return Layout.of(schema, self._reads, writer, variants=bool(self._shape.variants))

    def extend(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The table's chunks, from the first, with the added columns and the continuation rows."""
        if self._products is None:
            yield from chunks
            return
        for chunk, view in self._products.views(chunks):
            table = chunk.table
            for column, field in self._added.items():
                table = table.append_column(field, view.table[column])
            yield replace(view, table=table)
