"""Match an input's columns to a model's attributes, and read its rows by that match."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import pyarrow as pa

from raygen.errors import BadRow, Refused, suggest
from raygen.storage.tables import find_column
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.notation import ACT, Value, cell_text
from raygen.tasks.records.rows import RECORD, find_notation, read_cell, read_columns, read_notation
from raygen.tasks.records.schema import Attribute
from raygen.tasks.writer import Binding
from raygen.text.words import canonical

MAX_VALUE_LENGTH = 10_000


class RowReader:
    def __init__(self, codec: Codec, roles: Mapping[str, str]) -> None:
        """`roles` names the columns that are needed besides the facts."""
        self._codec = codec
        self._roles = roles
        self._facts = [name for name in codec.table.attributes if name not in (ACT, *codec.ignored)]
        self._attribute = lru_cache(maxsize=1024)(self._find_attribute)

    @property
    def expected_columns(self) -> list[str]:
        notation = self._codec.input_column or "mr"
        return [*self._facts, notation, *self._roles.values()]

    def bind(self, sample: pa.Table) -> Binding:
        columns = {}
        for role, name in self._roles.items():
            if (found := find_column(name, sample.column_names)) is None:
                known = suggest(name, sample.column_names)
                raise Refused(f"the input has no column {name!r}; {known}")
            columns[role] = found
        table = sample.drop_columns(list(columns.values()))
        names = table.column_names
        facts = {name: found for name in self._facts if (found := find_column(name, names))}
        notation = find_column(self._codec.input_column or "mr", names)
        if facts and self._codec.input_column is None:
            notation = None
        elif len(facts) < len(self._facts):
            notation = notation or find_notation(table)

        if notation:
            seen = self._names_in(table[notation].to_pylist())
            expressed = [name for name in self._facts if find_column(name, seen)]
            carried = [name for name in seen if find_column(name, self._codec.ignored)]
            columns[RECORD] = notation
        elif facts:
            expressed, carried = list(facts), []
            columns |= facts | self._act_column(names)
        else:
            raise Refused(
                f"the input's columns ({', '.join(names)}) hold none of the model's attributes "
                f"({', '.join(self._facts)}), and no name[value] lists"
            )
        carried += [name for name in names if name not in columns.values()]
        lacking = [name for name in self._facts if name not in expressed]
        if not notation:
            self._refuse_renames(lacking, table.select(carried))
            constants = self._codec.constants
            columns |= {name: found for name in constants if (found := find_column(name, names))}
        return Binding(columns, expressed, carried, lacking)

    def read(self, row: Mapping[str, Any]) -> dict[str, Value]:
        """The row's values for the model's attributes. Raises `BadRow`."""
        attributes = self._codec.table.attributes
        values = self.read_record(row[RECORD]) if RECORD in row else read_columns(row, attributes)
        values = self._codec.to_state(values)
        if not values.keys() - {ACT}:
            raise BadRow("the input is empty: it has no facts to state")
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
            if value and canonical(value) != canonical(usual):
                raise BadRow(
                    f"{name}[{value[:80]}] was never seen in training, whose texts may take "
                    f"{usual!r} for granted. If they do not, leave the column out of the input"
                )

    def read_record(self, cell: Any) -> dict[str, Value]:
        values = read_columns(cell, cell) if isinstance(cell, dict) else read_notation(cell)
        return {found: value for name, value in values.items() if (found := self._attribute(name))}

    def _find_attribute(self, name: str) -> str | None:
        """None for one that the model was trained to ignore."""
        if found := find_column(name, self._codec.table.attributes):
            return found
        if name == ACT or find_column(name, self._codec.ignored):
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

    def _refuse_renames(self, lacking: list[str], unknown: pa.Table) -> None:
        for column in unknown.column_names:
            if find_column(column, self._codec.ignored):
                continue
            cells = [cell for cell in map(read_cell, unknown[column].to_pylist()) if cell]
            for name in lacking:
                if _alike(name, column) or _same_values(self._codec.table.attributes[name], cells):
                    raise Refused(
                        f"the input lacks {name!r}, and its column {column!r} looks like it: "
                        f"rename that, or add an empty column {name!r} to leave the fact out"
                    )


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
