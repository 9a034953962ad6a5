"""Match an input's columns to a model's attributes, and read its rows by that match."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import pyarrow as pa

from raygen.errors import BadRow, Refused, suggest
from raygen.storage.tables import ColumnIndex, find_column, need_column, require_text
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table.markers import is_marker
from raygen.tasks.records.table.notation import ACT, Value, cell_text
from raygen.tasks.records.table.rows import (
    RECORD,
    find_notation,
    read_cell,
    read_columns,
    read_notation,
)
from raygen.tasks.records.table.schema import Attribute
from raygen.tasks.writer import ColumnMapping
from raygen.text.words import canonical, is_yes_or_no

MAX_VALUE_LENGTH = 10_000


class RowReader:
    def __init__(self, codec: Codec, roles: Mapping[str, str]) -> None:
        """`roles` names the columns that are needed besides the facts."""
        self._codec = codec
        self._roles = roles
        self._facts = [name for name in codec.table.attributes if name not in (ACT, *codec.ignored)]
        self._ignored = ColumnIndex(codec.ignored)
        self._attribute = lru_cache(maxsize=1024)(self._find_attribute)

    @property
    def expected_columns(self) -> list[str]:
        notation = self._codec.input_column or "mr"
        return [*self._facts, notation, *self._roles.values()]

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        columns = {role: need_column(name, sample) for role, name in self._roles.items()}
        table = sample.drop_columns(list(columns.values()))
        names = table.column_names
        index = ColumnIndex(names)
        facts = {name: found for name in self._facts if (found := index.find(name))}
        notation = find_column(self._codec.input_column or "mr", names)
        if facts and self._codec.input_column is None:
            notation = None
        elif len(facts) < len(self._facts):
            notation = notation or find_notation(table)

        if notation:
            seen = self._names_in(table[notation].to_pylist())
            expressed = [name for name in self._facts if find_column(name, seen)]
            carried = [name for name in seen if self._ignored.find(name)]
            columns[RECORD] = notation
        elif facts:
            expressed, carried = list(facts), []
            columns |= facts | self._act_column(names)
        else:
            raise Refused(
                f"the input's columns ({', '.join(names)}) hold none of the model's attributes "
                f"({', '.join(self._facts)}), and no name[value] lists"
            )
        read = set(columns.values())
        carried += [name for name in names if name not in read]
        lacking = [name for name in self._facts if name not in expressed]
        if not notation:
            self._refuse_renames(table, facts, carried)
            constants = self._codec.constants
            columns |= {name: found for name in constants if (found := find_column(name, names))}
        return ColumnMapping(columns, expressed, carried, lacking)

    def read(self, row: Mapping[str, Any]) -> dict[str, Value]:
        """The row's values for the model's attributes. Raises `BadRow`."""
        attributes = self._codec.table.attributes
        values = self.read_record(row[RECORD]) if RECORD in row else self._read_cells(row)
        values = self._codec.to_state(values)
        if not values.keys() - {ACT}:
            raise BadRow("the input is empty: it has no facts to state")
        for name in self._codec.subject[:1]:
            needed = attributes[name].copied and not attributes[name].often_empty
            if needed and name in self._facts and name not in values:
                raise BadRow(f"{name} is empty, and training's texts are about it")
        for name, value in values.items():
            if len(value if isinstance(value, str) else "".join(value)) > MAX_VALUE_LENGTH:
                raise BadRow(f"{name} is longer than {MAX_VALUE_LENGTH:,} characters")
        if ACT in attributes:
            values.setdefault(ACT, attributes[ACT].commonest)
        return values

    def require_constants(self, row: Mapping[str, Any]) -> None:
        """Raises `BadRow` if wording that was right for all of training may be wrong here."""
        for name, usual in self._codec.constants.items():
            value = cell_text(read_columns(row, [name]), name)
            if value and not is_marker(value) and canonical(value) != canonical(usual):
                raise BadRow(
                    f"{name}[{value[:80]}] was never seen in training, whose texts may take "
                    f"{usual!r} for granted. If they do not, leave the column out of the input"
                )

    def read_record(self, cell: Any) -> dict[str, Value]:
        if isinstance(cell, dict):
            return self._read_cells(self._by_attribute(cell, read_columns(cell, cell)))
        values = read_notation(cell)
        return self._by_attribute(values, values)

    def _by_attribute(self, cells: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
        return {found: cells[name] for name in names if (found := self._attribute(name))}

    def _read_cells(self, row: Mapping[str, Any]) -> dict[str, Value]:
        for name in self._facts:
            require_text(name, row.get(name))
        return read_columns(row, self._codec.table.attributes)

    def _find_attribute(self, name: str) -> str | None:
        """None for one that the model was trained to ignore."""
        if found := find_column(name, self._codec.table.attributes):
            return found
        if name == ACT or self._ignored.find(name):
            return None
        raise BadRow(
            f"the attribute {name!r} was never seen in training; {suggest(name, self._facts)}"
        )

    def _act_column(self, names: list[str]) -> dict[str, str]:
        found = ACT in self._codec.table.attributes and find_column("act", names)
        return {ACT: found} if found else {}

    def _names_in(self, cells: list[Any]) -> list[str]:
        names: dict[str, Value] = {}
        for cell in cells:
            try:
                names |= read_notation(cell)
            except BadRow:
                continue  # it gets its error when its turn comes
        return list(names)

    def _refuse_renames(
        self, table: pa.Table, facts: Mapping[str, str], carried: list[str]
    ) -> None:
        """A column may stand for an attribute in all rows, or just in those that lack it."""
        filled = {name: set(_filled(table[column])) for name, column in facts.items()}
        # A column that is always empty is how a fact is left out on purpose.
        gappy = {name: rows for name, rows in filled.items() if 0 < len(rows) < table.num_rows}
        lacking = [name for name in self._facts if name not in facts]
        for column in carried if lacking or gappy else ():
            if self._ignored.find(column):
                continue
            cells = _filled(table[column])
            for name in lacking:
                if self._looks_like(name, column, list(cells.values())):
                    raise Refused(
                        f"the input lacks {name!r}, and its column {column!r} looks like it: "
                        f"rename that, or add an empty column {name!r} to leave the fact out"
                    )
            for name, rows in gappy.items():
                if not cells or not rows.isdisjoint(cells):
                    continue
                # In a few rows, a yes or a no could be of any column.
                telling = [cell for cell in cells.values() if not is_yes_or_no(str(cell))]
                if self._looks_like(name, column, telling):
                    raise Refused(
                        f"some rows have {column!r} in place of {name!r}, and it looks like the "
                        f"same fact: rename it, or put N/A in {name!r} to leave the fact out"
                    )

    def _looks_like(self, name: str, column: str, cells: list[Value]) -> bool:
        return _alike(name, column) or _same_values(self._codec.table.attributes[name], cells)


def _filled(column: pa.ChunkedArray) -> dict[int, Value]:
    return {row: cell for row, cell in enumerate(map(read_cell, column.to_pylist())) if cell}


def _alike(name: str, column: str) -> bool:
    one, other = ("".join(filter(str.isalnum, each.casefold())) for each in (name, column))
    contained = min(len(one), len(other)) >= 4 and (one in other or other in one)
    return contained or SequenceMatcher(None, one, other).ratio() >= 0.8


def _same_values(attribute: Attribute, cells: list[Value]) -> bool:
    known = {canonical(v) for v in attribute.worded + attribute.habits.telltale + attribute.bending}
    items = [canonical(item) for cell in cells for item in attribute.items(cell)]
    if len(items) < 20:  # a few ids or codes could well be 1, 2 or A by chance
        items = [item for item in items if len(item) > 2]
    return bool(items) and sum(item in known for item in items) >= 0.8 * len(items)
