"""InjType's parallel files, read as a table with the columns `entities` and `text`.

A file with `mention_src` in its name has a row's mentions on each line, with `_` for their spaces.
The file named with `type_src` has their types, and the one with `mention_tgt`, if any, the text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import pyarrow as pa

from raygen.errors import Refused
from raygen.storage.tables.files import MENTIONS_MARK, File
from raygen.storage.tables.reader import MAX_ROW_SIZE, TOO_LONG, Chunk, Malformed, gather

_ENTITIES = pa.list_(pa.struct([("mention", pa.string()), ("type", pa.string())]))


@dataclass(frozen=True)
class Parallel:
    files: list[File]  # mentions, types, and perhaps texts
    encoding: str

    @classmethod
    def open(cls, file: File, encoding: str) -> Self:
        names = (file.location.name.replace(MENTIONS_MARK, m) for m in ("type_src", "mention_tgt"))
        types, texts = (File(file.location.parent / name, "parallel", name) for name in names)
        if not types.location.exists():
            raise Refused(f"{file.location} needs its entities' types beside it, in {types.name}")
        return cls([file, types, texts] if texts.location.exists() else [file, types], encoding)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([("entities", _ENTITIES), ("text", pa.string())][: len(self.files) - 1])

    def chunks(self) -> Iterator[Chunk]:
        return gather(self._records(), {}, lambda rows: pa.Table.from_pylist(rows, self.schema))

    def _records(self) -> Iterator[tuple[dict[str, Any] | Malformed, int]]:
        numbered = zip_longest(*(file.lines(self.encoding) for file in self.files))
        for number, found in enumerate(numbered, start=1):
            lines = [line[1].strip() if line else "" for line in found]
            if not any(lines):
                continue
            if None in found:
                short = self.files[found.index(None)].location
                raise Refused(f"{short} ends at line {number - 1}, before the files beside it")
            yield _record(number, lines), sum(map(len, lines))


def _record(number: int, lines: list[str]) -> dict[str, Any] | Malformed:
    mentions, types = lines[0].split(), lines[1].split()
    if max(map(len, lines)) > MAX_ROW_SIZE:
        return Malformed(number, TOO_LONG, lines[0])
    if len(mentions) != len(types):
        return Malformed(number, f"{len(mentions)} mentions have {len(types)} types", lines[0])
    entities = [
        {"mention": mention.replace("_", " ").strip() or mention, "type": kind}
        for mention, kind in zip(mentions, types, strict=True)
    ]
    return {"entities": entities, "text": "".join(lines[2:])}
