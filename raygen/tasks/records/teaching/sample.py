"""Read a table of any length as a bounded sample that has every value of its categories."""

import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import pyarrow as pa

from raygen.config import Data
from raygen.errors import BadRow, Refused, suggest
from raygen.storage.location import Location
from raygen.storage.tables import (
    Products,
    ReadOptions,
    TableSource,
    find_column,
    fit_shape,
    need_column,
    require_shape,
)
from raygen.tasks.records.checking.untrained import UntrainedReader, find_subject
from raygen.tasks.records.table.markers import is_marker
from raygen.tasks.records.table.notation import ACT, Value
from raygen.tasks.records.table.roles import is_header_of
from raygen.tasks.records.table.rows import find_notation, names_in, read_columns, read_notation
from raygen.tasks.records.table.schema import Values
from raygen.tasks.splits import require_enough

log = logging.getLogger(__name__)

Item = tuple[str, str]  # a column, and its value or one item of its list

_SAMPLE_ROWS = 5000
_MAX_CATEGORIES = 100  # a column with more distinct values holds names or numbers
_ROWS_FOR_A_VALUE = 5  # kept beside the sample, so that a rare value can be asked for again


@dataclass(frozen=True)
class Sample:
    facts: list[str]  # the columns that texts state, in the order in which they do
    others: list[str]  # the remaining columns, whose cells are not kept
    subject: str | None  # the fact that says what a text is about
    rows: list[dict[str, Value]]
    categories: dict[str, list[str]]  # every value of each fact that has few of them

    @classmethod
    def read(cls, data: Data, seed: int) -> Self:
        file, tables = str(Location.of(data.train)), _reader(data)
        if (head := next(tables(), None)) is None:
            raise Refused(f"{file} has no rows")
        if target := find_column(data.target, head.column_names):
            log.info("The texts in %r are not used, since the teacher writes its own", target)
            head = head.drop_columns(target)
        notation = _notation(head, data, file)
        names = head.column_names
        if notation:
            cells = (cell for table in tables() for cell in table[notation].to_pylist())
            names = [name for name in names_in(cells, read_notation) if name != ACT]
        facts = _facts(head, names, data, file, in_notation=bool(notation))
        rows, categories = _sampled(_records(tables(), notation, facts), facts, random.Random(seed))
        require_enough(len({frozenset(row.items()) for row in rows}))
        facts = [name for name in facts if any(name in row for row in rows)]
        others = [name for name in names if name not in facts]
        return cls(facts, others, _subject(facts, data), rows, categories)

    def parts(self, row: Values, most: int | None) -> list[dict[str, Value]]:
        """The row in the fewest even runs of at most `most` facts, each with the subject."""
        subject = {name: row[name] for name in row if name == self.subject}
        rest = [name for name in self.facts if name in row and name != self.subject]
        count = math.ceil(len(rest) / most) if most and rest else 1
        ends = [math.ceil(len(rest) * number / count) for number in range(count + 1)]
        return [
            subject | {name: row[name] for name in rest[start:end]} for start, end in pairwise(ends)
        ]

    def category_items(self, row: Values) -> list[Item]:
        """The row's values that a student may have to learn words for. A name is always copied."""
        return [item for item in items_of(row) if item in self._category_items]

    @cached_property
    def _category_items(self) -> set[Item]:
        pairs = self.categories.items()
        return {(name, value) for name, own in pairs if name != self.subject for value in own}


def items_of(row: Values) -> Iterator[Item]:
    for name, value in row.items():
        yield from ((name, item) for item in ((value,) if isinstance(value, str) else value))


def likely_facts(table: pa.Table) -> list[str]:
    """The columns that a language model is sent if none are named: no ids, addresses or prose."""
    return UntrainedReader(None, None).map_columns(table).expressed


def _reader(data: Data) -> Callable[[], Iterator[pa.Table]]:
    """A function that reads the table in pieces, with one row for each product."""
    expected = (data.input,) if data.input else tuple(data.attributes or ())
    source = TableSource.open(data.train, ReadOptions(data.encoding, data.delimiter, expected))
    require_shape(data.shape, source.schema.empty_table(), str(Location.of(data.train)))
    if data.shape.is_flat:
        return lambda: (chunk.table for chunk in source.chunks())
    products = Products(fit_shape(data.shape, source.schema.names), source.schema, source.chunks())
    return lambda: (view.usable_rows() for _, view in products.views(source.chunks()))


def _notation(head: pa.Table, data: Data, file: str) -> str | None:
    if data.input:
        return need_column(data.input, head, file, "data.input")
    are_columns = all(find_column(name, head.column_names) for name in data.attributes or [""])
    return None if are_columns else find_notation(head)


def _facts(
    head: pa.Table, names: Sequence[str], data: Data, file: str, *, in_notation: bool
) -> list[str]:
    usual = data.attributes or (names if in_notation else likely_facts(head))
    facts = []
    for name in filter(None, [*usual, *data.copied, *data.paraphrased, *data.roles.values()]):
        if (found := find_column(name, names)) is None:
            raise Refused(f"data: {file} has no attribute {name!r}; {suggest(name, names)}")
        facts.append(found)
    if not facts:
        raise Refused(f"no column of {file} looks like a fact: name some in data.attributes")
    return list(dict.fromkeys(facts))


def _subject(facts: Sequence[str], data: Data) -> str | None:
    if "name" in data.roles:
        return data.roles["name"] and find_column(data.roles["name"], facts)
    return find_subject(facts) or next((n for n in facts if is_header_of("kind", n)), None)


def _records(
    tables: Iterator[pa.Table], notation: str | None, facts: Sequence[str]
) -> Iterator[dict[str, Value]]:
    """Rows that cannot be read are passed over here, and get their error when they are written."""

    def read(row: Mapping[str, Any]) -> dict[str, Value]:
        try:
            values = read_notation(row[notation]) if notation else read_columns(row, facts)
        except BadRow:
            return {}
        own = ((name, values.get(name)) for name in facts)
        return {n: v for n, v in own if v and not (isinstance(v, str) and is_marker(v))}

    for table in tables:
        rows = table.select([notation] if notation else facts).to_pylist()
        yield from filter(None, map(read, rows))


def _sampled(
    rows: Iterator[dict[str, Value]], facts: Sequence[str], rng: random.Random
) -> tuple[list[dict[str, Value]], dict[str, list[str]]]:
    """A reservoir sample with the first few rows of each value, and the columns of few values."""
    counts = {name: Counter[str]() for name in facts}
    firsts: list[dict[str, Value]] = []
    reservoir: list[dict[str, Value]] = []
    for seen, row in enumerate(rows):
        is_early = False
        for name, item in items_of(row):
            if len(counts[name]) <= _MAX_CATEGORIES:
                counts[name][item] += 1
                is_early |= counts[name][item] <= _ROWS_FOR_A_VALUE
        if is_early:
            firsts.append(row)
        elif len(reservoir) < _SAMPLE_ROWS:
            reservoir.append(row)
        elif (place := rng.randrange(seen + 1 - len(firsts))) < _SAMPLE_ROWS:
            reservoir[place] = row
    sample = firsts + reservoir
    rng.shuffle(sample)
    return sample, {name: list(own) for name, own in counts.items() if len(own) <= _MAX_CATEGORIES}
