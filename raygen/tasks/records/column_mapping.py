"""Match an input's columns to a model's attributes, and read its rows by that match."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import pyarrow as pa

from raygen.errors import BadRow, Refused, suggest
from raygen.storage.tables import ColumnIndex, find_column, need_column, require_text
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table import rows
from raygen.tasks.records.table.markers import is_marker
from raygen.tasks.records.table.notation import ACT, Value, cell_text, quoted
from raygen.tasks.records.table.schema import Attribute
from raygen.tasks.writer import ColumnMapping
from raygen.text.words import canonical, is_yes_or_no

# When an unknown column is taken for a renamed attribute.
_MIN_SIMILARITY = 0.8  # of the headers or of the values. It allows for "color" beside "colour"
_MIN_CONTAINED = 4  # letters of one header inside the other; "id" is inside many by chance
_MIN_VALUES, _MIN_VALUE_LENGTH = 20, 3  # in fewer cells, a shorter value such as "A" may be chance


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
            notation = notation or rows.find_notation(table)

        if notation:
            seen = rows.names_in(table[notation].to_pylist(), rows.read_notation)
            expressed = [name for name in self._facts if find_column(name, seen)]
            carried = [name for name in seen if self._ignored.find(name)]
            columns[rows.RECORD] = notation
        elif facts:
            expressed, carried = list(facts), []
            act = ACT in self._codec.table.attributes and find_column("act", names)
            columns |= facts | ({ACT: act} if act else {})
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
        values = self.read_record(row[rows.RECORD]) if rows.RECORD in row else self._read_cells(row)
        values = self._codec.to_state(values)
        if not values.keys() - {ACT}:
            raise BadRow("the input is empty: it has no facts to state")
        for name in self._codec.subject[:1]:
            needed = attributes[name].copied and not attributes[name].often_empty
            if needed and name in self._facts and name not in values:
                raise BadRow(f"{name} is empty, and training's texts are about it")
        rows.require_short(values)
        if ACT in attributes:
            values.setdefault(ACT, attributes[ACT].commonest)
        return values

    def require_constants(self, row: Mapping[str, Any]) -> None:
        """Raises `BadRow` if a column that never varied in training has another value here."""
        for name, usual in self._codec.constants.items():
            value = cell_text(rows.read_columns(row, [name]), name)
            if value and not is_marker(value) and canonical(value) != canonical(usual):
                raise BadRow(
                    f"{quoted(name, value)} was never seen in training, whose texts may take "
                    f"{usual!r} for granted. If they do not, leave the column out of the input"
                )

    def read_record(self, cell: Any) -> dict[str, Value]:
        if isinstance(cell, dict):
            return self._read_cells(self._by_attribute(cell, rows.read_columns(cell, cell)))
        values = rows.read_notation(cell)
        return self._by_attribute(values, values)

    def _by_attribute(self, cells: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
        return {found: cells[name] for name in names if (found := self._attribute(name))}

    def _read_cells(self, row: Mapping[str, Any]) -> dict[str, Value]:
        for name in self._facts:
            require_text(name, row.get(name))
        return rows.read_columns(row, self._codec.table.attributes)

    def _find_attribute(self, name: str) -> str | None:
        """None for one that the model was trained to ignore."""
        if found := find_column(name, self._codec.table.attributes):
            return found
        if name == ACT or self._ignored.find(name):
            return None
        raise BadRow(
            f"the attribute {name!r} was never seen in training; {suggest(name, self._facts)}"
        )

    def _refuse_renames(
        self, table: pa.Table, facts: Mapping[str, str], carried: list[str]
    ) -> None:
        """Refuse a column that seems to replace an attribute, in all rows or only in some."""
        filled = {name: set(_filled(table[column])) for name, column in facts.items()}
        # A column that is always empty is how a fact is left out on purpose.
        gappy = {name: own for name, own in filled.items() if 0 < len(own) < table.num_rows}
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
            # In a few rows, a yes or a no could belong to any column.
            telling = [cell for cell in cells.values() if not is_yes_or_no(str(cell))]
            for name, own in gappy.items():
                if cells and own.isdisjoint(cells) and self._looks_like(name, column, telling):
                    raise Refused(
                        f"some rows have {column!r} in place of {name!r}, and it looks like the "
                        f"same fact: rename it, or put N/A in {name!r} to leave the fact out"
                    )

    def _looks_like(self, name: str, column: str, cells: list[Value]) -> bool:
        return _alike(name, column) or _same_values(self._codec.table.attributes[name], cells)


def _filled(column: pa.ChunkedArray) -> dict[int, Value]:
    return {row: cell for row, cell in enumerate(map(rows.read_cell, column.to_pylist())) if cell}


def _alike(name: str, column: str) -> bool:
    one, other = ("".join(filter(str.isalnum, each.casefold())) for each in (name, column))
    contained = min(len(one), len(other)) >= _MIN_CONTAINED and (one in other or other in one)
    return contained or SequenceMatcher(None, one, other).ratio() >= _MIN_SIMILARITY


def _same_values(attribute: Attribute, cells: list[Value]) -> bool:
    typical = attribute.worded + attribute.statistics.unambiguous + attribute.context_sensitive
    known = set(map(canonical, typical))
    items = [canonical(item) for cell in cells for item in attribute.items(cell)]
    items = [i for i in items if len(items) >= _MIN_VALUES or len(i) >= _MIN_VALUE_LENGTH]
    return bool(items) and sum(item in known for item in items) >= _MIN_SIMILARITY * len(items)
