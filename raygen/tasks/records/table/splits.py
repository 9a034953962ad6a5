"""Read a job's training, development and test tables as records with their texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from raygen.config import Data
from raygen.errors import BadRow
from raygen.storage.location import Location
from raygen.storage.tables import (
    ColumnIndex,
    as_products,
    find_column,
    need_column,
    read_table,
    require_shape,
)
from raygen.tasks.records.table.notation import Value
from raygen.tasks.records.table.roles import is_header_of
from raygen.tasks.records.table.rows import find_notation, read_columns, read_notation
from raygen.tasks.splits import grouped, read_options, usable

Example = tuple[dict[str, Value], str]  # a record and a text for it


@dataclass(frozen=True)
class Split:
    file: str  # for messages
    examples: list[Example]
    names: list[str]  # of the attributes, in the table's order
    input_column: str | None
    columns: list[str]

    @classmethod
    def read(cls, path: str, data: Data) -> Self:
        is_training = path == data.train
        table, path = read_table(path, read_options(data)), str(Location.of(path))
        if is_training:
            require_shape(data.shape, table, path)
        table = as_products(table, data.shape)
        target = need_column(data.target, table, path, "data.target")
        others = table.drop_columns(list({target, *_bare_keys(data, table.column_names)}))
        column = find_notation(others)
        if data.input:
            column = need_column(data.input, table, path, "data.input")
        elif column and all(find_column(a, others.column_names) for a in data.attributes or [""]):
            column = None  # the job names columns, so they are the input

        def example(row: dict[str, Any]) -> Example:
            values = (
                read_notation(row[column]) if column else read_columns(row, others.column_names)
            )
            text = str(row[target] or "").strip()
            if not values or not text:
                raise BadRow("it has no text" if values else "it has no facts")
            return values, text

        examples = usable(table.to_pylist(), example, path)
        names = dict.fromkeys(name for values, _ in examples for name in values)
        attributes = list(names if column else others.column_names)
        return cls(path, examples, attributes, column, table.column_names)

    def with_only(self, names: Sequence[str]) -> list[Example]:
        """The examples with just these attributes, spelled as `names` has them."""
        index = ColumnIndex(self.names)
        own = {found: name for name in names if (found := index.find(name))}
        return [
            ({own[name]: value for name, value in values.items() if name in own}, text)
            for values, text in self.examples
        ]


def by_input(examples: Sequence[Example]) -> list[tuple[dict[str, Value], list[str]]]:
    """Each distinct record with all its texts, in order of first appearance."""
    groups = grouped(examples, lambda example: frozenset(example[0].items()))
    return [(group[0][0], [text for _, text in group]) for group in groups]


def _bare_keys(data: Data, columns: Sequence[str]) -> list[str]:
    """The columns that only link a product's rows.

    A key such as `alder-jumper` would otherwise be taken for what the texts say in "Alder Jumper".
    """
    if data.variants is None:
        return []
    stated = [*(data.attributes or ()), *data.copied, *data.paraphrased, *data.roles.values()]
    asked_for = ColumnIndex(filter(None, stated))
    keys = filter(None, [*data.variants.key, data.variants.parent])
    found = filter(None, (find_column(key, columns) for key in keys))
    return [key for key in found if not asked_for.find(key) and not is_header_of("name", key)]
