"""Column names, and the one schema that several files share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import pyarrow as pa

from raygen.errors import BadRow, Refused, suggest
from raygen.storage.location import Location
from raygen.text.words import are_codes

MAX_COLUMNS = 20_000  # a spreadsheet has at most 16,384

_SAMPLE_ROWS = 1000
_PRINTED_OBJECT = re.compile(r"""\s*(?:\[\s*)?\{\s*(?:"[^"]*"|'[^']*')\s*:.*[}\]]\s*""", re.DOTALL)
_WIDENABLE = (
    lambda kind: pa.types.is_string(kind) or pa.types.is_large_string(kind),
    pa.types.is_signed_integer,
    pa.types.is_floating,
    pa.types.is_dictionary,
)


def fold(name: str) -> str:
    return "".join(name.split()).casefold()


class ColumnIndex:
    """For looking up many names among the same columns."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._columns: defaultdict[str, list[str]] = defaultdict(list)
        for column in columns:
            self._columns[fold(column)].append(column)

    def find(self, name: str) -> str | None:
        matches = self._columns.get(fold(name), [])
        if name in matches:
            return name
        if len(matches) > 1:
            raise Refused(f"{name!r} could be any of the columns {_listed(matches)}: rename one")
        return matches[0] if matches else None


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column called `name`, regardless of case and spaces; an exact match comes first."""
    return ColumnIndex(columns).find(name)


def need_column(name: str, table: pa.Table, file: str = "the input", key: str | None = None) -> str:
    """Like `find_column`, but refuses a missing column. `key` is the setting that names it."""
    if table.schema.get_field_index(name) >= 0:  # avoids indexing every name of a wide table
        return name
    if (found := find_column(name, table.column_names)) is None:
        lack = f"{file} has no column {name!r}; {suggest(name, table.column_names)}"
        raise Refused(f"{key}: {lack}" if key else lack)
    return found


def refuse_too_wide(columns: int, file: Location) -> None:
    if columns > MAX_COLUMNS:
        raise Refused(
            f"{file} has over {MAX_COLUMNS:,} columns, which is the limit: leave some out"
        )


def checked(schema: pa.Schema, file: Location) -> pa.Schema:
    """Strip the names, and make every column nullable, since a malformed row is all nulls."""
    refuse_too_wide(len(schema), file)
    names = [name.strip() for name in schema.names]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Refused(f"{file} has more than one column named {_listed(repeated)}: rename one")
    return pa.schema(zip(names, schema.types, strict=True))


def unify(schemas: Sequence[tuple[Location, pa.Schema]]) -> pa.Schema:
    """The first file's names and order, in types that hold the values of every file."""
    (first, schema), *others = schemas
    types = dict(zip(schema.names, schema.types, strict=True))
    for file, other in others:
        index = ColumnIndex(other.names)
        found = {name: index.find(name) for name in types}
        matched = set(found.values())
        lacking = [name for name, column in found.items() if column is None]
        extra = [column for column in other.names if column not in matched]
        if lacking or extra or len(other) != len(types):
            faults = [f"lacks {_listed(lacking)}"] if lacking else []
            faults += [f"adds {_listed(extra)}"] if extra else []
            raise Refused(
                f"{file} does not have the columns of {first}: "
                f"it {' and '.join(faults) or 'has fewer'}; read them separately"
            )
        for name, column in found.items():
            theirs = other.field(column).type
            if (wider := _wider(types[name], theirs)) is None:
                raise Refused(
                    f"column {name!r} is {theirs} in {file} but {types[name]} in the files "
                    "before it: give it one type, or read them separately"
                )
            types[name] = wider
    return pa.schema(types.items())


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    if one == other:
        return one
    # Arrow's permissive mode would also turn integers into floats, which rounds large ones.
    alike = any(family(one) and family(other) for family in _WIDENABLE)
    schemas = [pa.schema([("", kind)]) for kind in (one, other)]
    try:
        unified = pa.unify_schemas(schemas, promote_options="permissive" if alike else "default")
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return None
    return unified.types[0]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def require_text(name: str, cell: object) -> None:
    """Raises `BadRow` for a nested value or bytes, which would appear in a text as code."""
    items = cell if isinstance(cell, list | tuple) else [cell]
    for item in items:
        printed = isinstance(item, str) and _PRINTED_OBJECT.fullmatch(item)
        if printed or isinstance(item, dict | list | tuple):
            raise BadRow(f"{name} is a nested value: put the part to use in a column of its own")
        if isinstance(item, bytes):
            raise BadRow(f"{name} holds bytes: store the column as strings")


def as_text(cell: object, between: str) -> str:
    """The cell as a string. A list of paragraphs or sentences is joined with `between`."""
    if isinstance(cell, list):
        return between.join(str(item) for item in cell if item is not None)
    return "" if cell is None else str(cell)


def longest_column(table: pa.Table) -> str:
    """The column with the most text in its first rows."""
    return str(max(table.column_names, key=lambda name: sum(map(len, _sample(table[name])))))


def holds_codes(column: pa.ChunkedArray) -> bool:
    """Whether the first rows hold numbers or codes, as a column of ids does."""
    return are_codes(_sample(column))


def _sample(column: pa.ChunkedArray) -> list[str]:
    """The cells of the first rows that are not empty, as strings."""
    cells = (as_text(cell, " ").strip() for cell in column[:_SAMPLE_ROWS].to_pylist())
    return [cell for cell in cells if cell]
