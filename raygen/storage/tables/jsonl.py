"""JSON Lines, or one JSON array of objects.

A first pass finds every key and its type, since either can change in any row.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Self

import ijson
import pyarrow as pa

from raygen.errors import Refused
from raygen.storage.tables.columns import refuse_too_wide
from raygen.storage.tables.files import File
from raygen.storage.tables.json_types import Shape, arrow_type, as_string, widen
from raygen.storage.tables.reader import MAX_ROW_SIZE, TOO_LONG, Chunk, Malformed, excerpt, gather

_MOST_LATE_ROWS = 100
_BLOCK = 2**16  # characters
_REPEATED = "\0repeated key"
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

Object = dict[str, Any]


@dataclass(frozen=True)
class JsonLines:
    file: File
    encoding: str
    types: dict[str, pa.DataType | None]  # None for a column of mixed types
    late: list[Object]  # rows that are the first to have a value for some key

    @classmethod
    def open_all(cls, files: Sequence[File], encoding: str) -> list[Self]:
        """All files get the same columns; like a line, a file may leave any key out."""
        shapes: dict[str, Shape] = {}
        late: list[Object] = []
        for file in files:
            known = set(shapes)
            keys = _scan(file, encoding, shapes, late)
            if known and keys and known.isdisjoint(keys):
                raise Refused(
                    f"{file.location} shares no key, such as {min(known)!r}, with the files "
                    "before it: read them separately"
                )
        types = {key: arrow_type(shape) for key, shape in shapes.items()}
        return [cls(file, encoding, types, late) for file in files]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(
            (key, pa.string() if kind is None else kind) for key, kind in self.types.items()
        )

    def chunks(self) -> Iterator[Chunk]:
        # A key that a line leaves out still takes a slot in its column.
        slots = len(self.types)
        records = ((record, size + slots) for record, size in _records(self.file, self.encoding))
        return gather(records, {}, self._build, slots)

    def late_rows(self) -> Iterator[Chunk]:
        return gather(((row, 0) for row in self.late), {}, self._build)

    def _build(self, rows: list[Object]) -> pa.Table:
        columns = [
            [as_string(row.get(key)) if kind is None else row.get(key) for row in rows]
            for key, kind in self.types.items()
        ]
        try:
            return pa.table(columns, schema=self.schema)
        except (pa.ArrowException, OverflowError) as error:
            raise Refused(f"{self.file.location} changed while it was read") from error


def _scan(file: File, encoding: str, shapes: dict[str, Shape], late: list[Object]) -> set[str]:
    """Widen `shapes` by the file's values, add to `late`, and return its keys."""
    keys: set[str] = set()
    record = None
    for record, _ in _records(file, encoding):
        if isinstance(record, Malformed):
            continue
        keys.update(record)
        had_rows, brings_key = bool(shapes), False
        for key, value in record.items():
            shape = shapes.get(key)
            brings_key |= shape is None and value is not None
            shapes[key] = widen(shape, value)
        if had_rows and brings_key and len(late) < _MOST_LATE_ROWS:
            late.append(record)
        refuse_too_wide(len(shapes), file.location)
    if record is not None and not shapes:
        example = f" ({record})" if isinstance(record, Malformed) else ""
        raise Refused(f"{file.location} has no row that is a JSON object with keys{example}")
    return keys


def _is_array(file: File, encoding: str) -> bool:
    """JSON Lines may begin with an array too, which is then a malformed row."""
    lines = (line.strip() for _, line in file.lines(encoding) if line.strip())
    first, second, *_ = *islice(lines, 2), "", ""
    if first == "{":
        raise Refused(
            f"{file.location} is one JSON object, not a table: give an array of objects, or one "
            "object a line, as `jq '.KEY'` takes from it"
        )
    return first.startswith("[") and not (first.endswith("]") and second.startswith("{"))


class _Members(dict[str, Any]):
    """An object in an array. A repeated key is noted, so that it fails its own row alone."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(_REPEATED if key in self else key, value)


def _items(file: File, encoding: str) -> Iterator[tuple[int, str]]:
    """The numbered items of an array, each as the line that JSON Lines would have for it."""
    number = 0
    with file.text(encoding) as text:
        try:
            first = text.read(_BLOCK).removeprefix("\ufeff")
            blocks = map(str.encode, chain([first], iter(partial(text.read, _BLOCK), "")))
            for item in ijson.items(ijson.from_iter(blocks), "item", map_type=_Members):
                number += 1
                yield number, json.dumps(item, ensure_ascii=False, default=float)
        except UnicodeError:
            raise file.undecodable(text.encoding) from None
        except (ijson.JSONError, RecursionError) as error:
            cause, near, *_ = *str(error).splitlines(), ""
            raise Refused(
                f"{file.location} is not valid JSON after item {number} of its array: {cause} "
                f"{excerpt(near.strip())}"
            ) from None


def _records(file: File, encoding: str) -> Iterator[tuple[Object | Malformed, int]]:
    is_array = _is_array(file, encoding)
    for number, line in _items(file, encoding) if is_array else file.lines(encoding):
        if not line.strip():
            continue
        try:
            yield _parse(line), len(line)
        except ValueError as error:
            yield Malformed(number, str(error), line, "item" if is_array else "line"), len(line)


def _parse(line: str) -> Object:
    if len(line) > MAX_ROW_SIZE:
        raise ValueError(TOO_LONG)
    try:
        value = _DECODER.decode(line)
        if _SURROGATE.search(line):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON at character {error.pos + 1} ({error.msg})") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except UnicodeEncodeError:
        raise ValueError("a \\u escape is half of a surrogate pair") from None
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def _unique(pairs: list[tuple[str, Any]]) -> Object:
    value = dict(pairs)
    if len(value) < len(pairs) or _REPEATED in value:
        raise ValueError("a key is given twice")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)
