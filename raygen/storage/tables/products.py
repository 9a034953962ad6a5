"""Read an export that has a row for each variant, or pairs of columns, as a table of products.

A product's first row stands for it. Its other rows, the continuation rows, can be anywhere in the
table, so a first pass notes them in a temporary SQLite file, and memory use stays bounded.
"""

import json
import re
import sqlite3
import unicodedata
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from raygen.config import TableShape, Variants
from raygen.errors import Failed, Refused
from raygen.storage.tables.columns import ColumnIndex, fold, need_column
from raygen.storage.tables.reader import Chunk

MAX_PAIR_NAMES = 1000

Row = dict[str, str]  # the cells that are not empty

_QUANTITY = re.compile(
    r"\W*\d[\d.,\s]*(?:[eE][+-]\d+)?\W*[^\W\d]{0,3}"
)  # such as 12, £9.50 or 0.5 kg
_ITEM_SEPARATOR = re.compile(r"\s*[,|]\s*")
_TABLES = """
CREATE TABLE products (name TEXT PRIMARY KEY, row INTEGER);
CREATE TABLE links (row INTEGER PRIMARY KEY, reference TEXT, product INTEGER, cells TEXT);
"""


def is_quantity(cell: str) -> bool:
    return bool(_QUANTITY.fullmatch(cell))


def as_cell(value: Any) -> str:
    """A typed value as the string that a CSV file would have for it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):
        return ", ".join(filter(None, map(as_cell, value)))
    if isinstance(value, float) and (value != value or value.is_integer()):
        return "" if value != value else str(int(value))
    return "" if value is None else str(value)


def names_of(row: Row, key: Sequence[str]) -> list[str]:
    """What other rows may call a product: its first key, or any key with its column, as `id:7`."""
    plain = [row[name] for name in key[:1] if name in row]
    return plain + [f"{fold(name)}:{row[name]}" for name in key if name in row]


def require_shape(shape: TableShape, table: pa.Table, file: str) -> None:
    """Refuse a training table that lacks a column which the job's settings name."""
    for name in [*shape.pairs, *shape.pairs.values()]:
        need_column(name, table, file, "data.pairs")
    if variants := shape.variants:
        named = [*variants.key, *variants.product_columns, *variants.options, variants.parent]
        for name in filter(None, named):
            need_column(name, table, file, "data.variants")


def fit_shape(shape: TableShape, columns: Iterable[str]) -> TableShape:
    """The part of a shape that applies to a table with these columns, in the table's spelling."""
    find = ColumnIndex(columns).find
    pairs = {find(name): find(value) for name, value in shape.pairs.items()}
    pairs = {name: value for name, value in pairs.items() if name and value}
    return TableShape(pairs=pairs, variants=shape.variants and _fit_variants(shape.variants, find))


def _fit_variants(variants: Variants, find: Callable[[str], str | None]) -> Variants | None:
    key, product_columns, options = (
        [found for name in names if (found := find(name))]
        for names in (variants.key, variants.product_columns, variants.options)
    )
    parent = variants.parent and find(variants.parent)
    if variants.key:
        applies = bool(key) and bool(parent) == bool(variants.parent)
        # The column of texts may be the only product column, and a new table need not have it.
        product_columns = product_columns or variants.product_columns
    else:
        # Only empty cells mark a continuation row here, so no more than the texts may be absent.
        applies = len(product_columns) >= max(1, len(variants.product_columns) - 1)
    if not applies:
        return None
    return Variants(key=key, parent=parent, product_columns=product_columns, options=options)


class Products:
    """A view of a table in which the first row of each product has the values of all its rows."""

    def __init__(self, shape: TableShape, schema: pa.Schema, chunks: Iterable[Chunk]) -> None:
        """Reads all of `chunks`. The shape must have been fitted to `schema`."""
        self._variants, self._pairs = shape.variants, shape.pairs
        self._paired = {*shape.pairs, *shape.pairs.values()}
        own = [field for field in schema if field.name not in self._paired]
        self._attributes = {fold(field.name): field.name for field in own}
        self._listed = dict.fromkeys(shape.variants.options if shape.variants else ())
        # On disk, and deleted however the process ends. Any thread may be the one to finalize it.
        self._index = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._index.close)
        try:
            self._index.executescript(_TABLES)
            self._link_rows(chunks)
        except sqlite3.OperationalError as error:
            raise Failed(f"grouping the variants needs room in TMPDIR: {error}") from error
        types = {field.name: field.type for field in own} | dict.fromkeys(self._listed, pa.string())
        self.schema = pa.schema(types.items())

    def is_unchanged(self, column: str) -> bool:
        """Whether a product's value in the view is always the cell of its first row."""
        return column not in self._listed and (
            not self._variants or self._is_product_column(column)
        )

    def views(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Chunk]]:
        """Each chunk, from the table's first, and its view, where continuation rows are null."""
        start = 0
        for chunk in chunks:
            yield chunk, self._view(chunk, start)
            start += chunk.table.num_rows

    def _view(self, chunk: Chunk, start: int) -> Chunk:
        span = (start, start + chunk.table.num_rows - 1)
        query = "SELECT row, product FROM links WHERE row BETWEEN ? AND ?"
        continues = {row - start: product for row, product in self._index.execute(query, span)}
        others = defaultdict(list)
        query = "SELECT product, cells FROM links WHERE product BETWEEN ? AND ? ORDER BY row"
        for product, cells in self._index.execute(query, span):
            others[product - start].append(json.loads(cells))

        count = chunk.table.num_rows
        listed: defaultdict[str, list[str | None]] = defaultdict(lambda: [None] * count)
        dropped: defaultdict[str, set[int]] = defaultdict(set)
        for at, row in enumerate(_rows(chunk.table)):
            if at not in continues:
                for name, value in self._list_options(row, others[at]).items():
                    listed[name][at] = value
                for name in _differing_quantities(row, others[at]):
                    dropped[name].add(at)

        def keep(column: pa.ChunkedArray, but: set[int]) -> pa.ChunkedArray:
            rows = [None if at in but or at in continues else at for at in range(count)]
            return column.take(pa.array(rows, pa.int64()))

        columns = [
            listed[name] if name in self._listed else keep(chunk.table[name], dropped[name])
            for name in self.schema.names
        ]
        return replace(chunk, table=pa.table(columns, schema=self.schema), continues=continues)

    def _is_product_column(self, column: str) -> bool:
        return self._variants is not None and column in self._variants.product_columns

    def _link_rows(self, chunks: Iterable[Chunk]) -> None:
        """Note each continuation row with its product, and each attribute that the pairs name."""
        variants, execute = self._variants, self._index.execute
        above: tuple[str | None, int | None] = (None, None)  # its reference, and its product
        rows = ((r, at in c.errors) for c in chunks for at, r in enumerate(_rows(c.table)))
        for number, (row, is_malformed) in enumerate(rows):
            self._note_attributes(row)
            if variants is None:
                continue
            link = None if is_malformed else self._link(row, variants, above)
            if link is None:
                above = (None, number)
                names = [(name, number) for name in names_of(row, variants.key)]
                self._index.executemany("INSERT OR REPLACE INTO products VALUES (?, ?)", names)
            else:
                above = link
                execute("INSERT INTO links VALUES (?, ?, ?, ?)", (number, *link, json.dumps(row)))
        if variants:
            self._link_late_rows(variants)

    def _link(
        self, row: Row, variants: Variants, above: tuple[str | None, int | None]
    ) -> tuple[str | None, int | None] | None:
        """The row's reference, and its product if that has been seen; None for a first row."""
        if any(name in row for name in variants.product_columns):
            return None
        column = variants.parent or next(iter(variants.key), "")
        if reference := row.get(column):
            query = "SELECT row FROM products WHERE name = ?"
            [product] = self._index.execute(query, [reference]).fetchone() or [None]
            return reference, product
        return None if variants.parent or above == (None, None) else above

    def _link_late_rows(self, variants: Variants) -> None:
        """Link the rows that came before their product, or that have none."""
        update = "UPDATE links SET product = ({}) WHERE product IS NULL;"
        script = update.format("SELECT row FROM products WHERE name = reference")
        if variants.parent in (None, *variants.key[:1]):
            # Of rows that share a key and all leave the product's columns empty, the first leads.
            script += "CREATE INDEX by_reference ON links (reference, row);" + update.format(
                "SELECT MIN(row) FROM links AS other WHERE other.reference = links.reference"
            )
        self._index.executescript(
            f"{script} DELETE FROM links WHERE product IS NULL OR product = row;"
            "CREATE INDEX by_product ON links (product);"
        )

    def _note_attributes(self, row: Row) -> None:
        """Names that differ only in case are one attribute, spelled as it first appears."""
        for name in filter(None, (_attribute_name(row, column) for column in self._pairs)):
            attribute = self._attributes.setdefault(fold(name), name)
            if not self._is_product_column(attribute):  # as "Title" is, where it names no option
                self._listed[attribute] = None
        if len(self._listed) > MAX_PAIR_NAMES:
            raise Refused(
                f"the columns {', '.join(self._pairs)} name over {MAX_PAIR_NAMES:,} attributes, "
                "which is the limit: check data.pairs in the job file"
            )

    def _list_options(self, first: Row, others: Sequence[Row]) -> Row:
        """The distinct values of each option and each paired attribute, in the order of rows."""
        options = self._variants.options if self._variants else ()
        values = defaultdict(list)
        for row in (first, *others):
            for name in options:
                values[name].append(row.get(name))
            for name_column, value_column in self._pairs.items():
                if name := _attribute_name(row, name_column) or _attribute_name(first, name_column):
                    values[self._attributes[fold(name)]].append(row.get(value_column))
        listed = {name: _as_list(filter(None, cells)) for name, cells in values.items()}
        # A pair that is named like a column only fills that column's empty cells.
        own = {name: first[name] for name in self._listed.keys() & first if name not in options}
        return {name: value for name, value in listed.items() if value} | own


def _attribute_name(row: Row, column: str) -> str:
    """People type these names by hand for each product, now and then as "Colour:"."""
    return unicodedata.normalize("NFKC", row.get(column, "")).rstrip(".: ")


def _as_list(values: Iterable[str]) -> str:
    """A first row may list its variants' values itself, as in "Blue, Red"."""
    kept, seen = [], set[str]()
    for value in values:
        if value.casefold() not in seen:
            kept.append(value)
            seen.update([value.casefold(), *_ITEM_SEPARATOR.split(value.casefold())])
    return ", ".join(kept)


def _differing_quantities(first: Row, others: Sequence[Row]) -> set[str]:
    """A price or a weight that differs between variants is not a fact about their product."""
    differing = {
        name for row in others for name, cell in row.items() if first.get(name, cell) != cell
    }
    return {name for name in differing if is_quantity(first[name])}


def _rows(table: pa.Table) -> Iterator[Row]:
    names = table.column_names
    for values in zip(*(column.to_pylist() for column in table.columns), strict=True):
        cells = zip(names, map(as_cell, values), strict=True)
        yield {name: cell for name, cell in cells if cell}


def as_products(table: pa.Table, shape: TableShape) -> pa.Table:
    """One row for each product of a table in memory."""
    shape = fit_shape(shape, table.column_names)
    if shape.is_flat:
        return table
    [(_, view)] = Products(shape, table.schema, [Chunk(table)]).views([Chunk(table)])
    return view.usable_rows()
