"""JSON Lines. A first pass finds every key and its type, since either can change on any line."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

import pyarrow as pa

from raygen.errors import Refused
from raygen.storage.tables.columns import refuse_too_wide
from raygen.storage.tables.files import File
from raygen.storage.tables.json_types import Shape, arrow_type, as_string, widen
from raygen.storage.tables.reader import MAX_ROW_SIZE, TOO_LONG, Chunk, Malformed, gather

_MOST_LATE_ROWS = 100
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
            _check_not_one_document(file, encoding)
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
        raise Refused(f"{file.location} has no line that is a JSON object with keys{example}")
    return keys


def _check_not_one_document(file: File, encoding: str) -> None:
    lines = (line.strip() for _, line in file.lines(encoding) if line.strip())
    first, second, *_ = *islice(lines, 2), "", ""
    if first in ("[", "{") or (first.startswith("[") and not _is_one_object(second)):
        raise Refused(
            f"{file.location} is a JSON array or document, not JSON Lines: write one object a "
            "line, as `jq -c '.[]'` does for an array"
        )


def _is_one_object(line: str) -> bool:
    return line.startswith("{") and line.endswith("}")


def _records(file: File, encoding: str) -> Iterator[tuple[Object | Malformed, int]]:
    for number, line in file.lines(encoding):
        if not line.strip():
            continue
        try:
            yield _parse(line), len(line)
        except ValueError as error:
            yield Malformed(number, str(error), line), len(line)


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
    if len(value) < len(pairs):
        raise ValueError("a key is given twice")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)
