"""A row's entities, from a list of `{mention, type}` or from `TYPE:mention` notation."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from raygen.errors import BadRow, Refused
from raygen.storage.tables import find_column, require_text

COLUMN = "entities"
MAX_ENTITIES = 1000
MAX_MENTION_LENGTH = 1000

_SAMPLE = 200
_UNTYPED = re.compile(r"[;|\n]|\s[^\W\d][\w.-]{0,40}:\w")  # an untyped item inside a mention
_COMMA = re.compile(r",(?!\d{3}\b| ?\d{4}\b)")  # except those in "1,000" and "May 3, 2020"


class Named(NamedTuple):
    mention: str
    type: str


def read_entities(cell: Any, types: Sequence[str] = ()) -> list[Named]:
    """Parse one cell, or raise `BadRow`. Known `types` help to find where each item starts."""
    items = _parse(cell.strip(), types) if isinstance(cell, str) else cell
    if not items:
        raise BadRow("the input is empty: it lists no entities")
    if not isinstance(items, list):
        raise BadRow("expected a list of {mention, type}, or TYPE:mention, TYPE:mention")
    if len(items) > MAX_ENTITIES:
        raise BadRow(f"the list has more than {MAX_ENTITIES:,} entities")
    return [_entity(item, number) for number, item in enumerate(items, start=1)]


def find_entities(table: pa.Table, preferred: str | None, file: str) -> str:
    """The column named `preferred`, or else the only one that mostly holds entity lists."""
    names = table.column_names
    if found := find_column(preferred or COLUMN, names):
        return found
    columns = [name for name in names if _holds_lists(table[name][:_SAMPLE].to_pylist())]
    if len(columns) != 1:
        raise Refused(
            f"{file} has no column {preferred or COLUMN!r}, and {len(columns)} of its columns "
            f"({', '.join(names)}) hold entity lists: give that name to the one to use"
        )
    return str(columns[0])


def _parse(text: str, types: Sequence[str]) -> Any:
    if text[:1] + text[-1:] == "[]":
        # A list that was saved to CSV, as JSON or as pandas prints it.
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                return read(text)
        text = text[1:-1].strip()
    # After a separator any word is a type. After only a space it must be a known type, or be in
    # capitals with no space after its colon, so that "FILM:Tide II: Ebb" stays one entity.
    known = "".join(f"|(?i:{re.escape(kind)})" for kind in types)
    spaced = rf"[A-Z][A-Z\d_.-]+(?=:\S){known}"
    word = rf"[^\W\d][\w.-]*|[A-Z][A-Z\d_. -]{{1,40}}(?=:\S){known}"
    starts = rf"(?:(^|[,;|\n]| / )\s*({word})|\s({spaced})) ?:(?!//)"
    before, *pieces = re.split(starts, text.rstrip(",;| "))
    if before:
        raise BadRow(f"expected TYPE:mention at {before[:40]!r}")
    separators, mentions = pieces[0::4], [mention.strip() for mention in pieces[3::4]]
    # A mention may contain a comma only if the items are clearly separated by something else.
    by_commas = "," in separators or (len(mentions) == 1 and not text.endswith((";", "|")))
    for mention in mentions:
        _require_one_item(mention, types, by_commas=by_commas)
    triples = zip(pieces[1::4], pieces[2::4], mentions, strict=True)
    return [{"type": one or other, "mention": mention} for one, other, mention in triples]


def _require_one_item(mention: str, types: Sequence[str], *, by_commas: bool) -> None:
    """Refuse a mention that seems to have absorbed the next item, because that has no type."""
    found = _UNTYPED.search(mention)
    if comma := _COMMA.search(mention):
        following = mention[comma.end() :].split()[:1]
        found = comma if by_commas or set(following) & set(types) else found
    if found:
        item = mention[found.start() :].lstrip(",;| \n")
        raise BadRow(
            f"{item[:40]!r} has no type that can be read: write it as TYPE:mention. If it is part "
            "of a mention, end each item with a semicolon, or give a list of {mention, type}"
        )


def _entity(item: Any, number: int) -> Named:
    if isinstance(item, str):
        item = dict(zip(("type", "mention"), item.split(":", 1), strict=False))
    given = item.items() if isinstance(item, Mapping) else ()
    cells = {str(k).strip().lower(): v for k, v in given if v is not None}
    fields = {name: str(cell).strip() for name, cell in cells.items()}
    for name in Named._fields:
        require_text(f"the {name} of entity {number}", [cells.get(name)])
        if not fields.get(name):
            raise BadRow(f"entity {number} has no {name}")
    if len(fields["mention"]) > MAX_MENTION_LENGTH:
        raise BadRow(f"entity {number} is longer than {MAX_MENTION_LENGTH:,} characters")
    return Named(fields["mention"], fields["type"])


def _holds_lists(cells: list[Any]) -> bool:
    read = 0
    for cell in filter(None, cells):
        with suppress(BadRow):
            read += bool(read_entities(cell))
    return read > sum(map(bool, cells)) / 2
