"""The results of an earlier run, looked up by the values that the model read from each row.

Parsing a row costs about as much as writing it. So a row whose cells are the same in both inputs is
found by those, and only the others are parsed, to be found by what the model makes of them.
An old row that is still in the input therefore serves only the rows with the same cells.
"""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from raygen.errors import Damaged, Failed
from raygen.generation.columns import Layout, Result, cells, is_written, parse, values
from raygen.generation.shards import Shard
from raygen.generation.wordings import WORDING, digests_in
from raygen.progress import Progress
from raygen.storage.output_folder import PRODUCT_ROW, OutputFolder, OutputManifest
from raygen.tasks.writer import Request, Writer

log = logging.getLogger(__name__)

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -65536;
CREATE TABLE wanted (key BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE results (key BLOB PRIMARY KEY, result TEXT);
"""


class EarlierResults:
    """An index in a temporary file, so memory use does not grow with the number of rows."""

    def __init__(self, writer: Writer, layout: Layout) -> None:
        self._writer, self._layout = writer, layout
        self._index = sqlite3.connect("")  # on disk, and deleted however the process ends
        self._index.executescript(_TABLES)

    def close(self) -> None:
        self._index.close()

    def add(self, folder: OutputFolder, manifest: OutputManifest, new: Iterable[Shard]) -> None:
        """Index the parts that the folder has, whether or not its run finished, for `new` rows."""
        parts = folder.published()
        with Progress("indexing the earlier output", len(parts), "parts") as progress:
            for shard in new:
                keys = ([_key_of_cells(row)] for row in cells(shard.rows, self._layout.reads))
                self._insert("wanted VALUES (?)", keys)
            for done, index in enumerate(parts, 1):
                try:
                    self._insert("results VALUES (?, ?)", self._entries(folder, manifest, index))
                except Damaged:
                    log.warning("%s is damaged, so none of it is reused", folder.part(index))
                progress.update(done)

    def fill(self, shard: Shard) -> Shard:
        rows = zip(cells(shard.rows, self._layout.reads), shard.known, strict=True)
        return replace(shard, known=[found or self._find(row) for row, found in rows])

    def _insert(self, into: str, entries: Iterable[Sequence[Any]]) -> None:
        try:
            self._index.executemany(f"INSERT OR IGNORE INTO {into}", entries)
            self._index.commit()
        except sqlite3.OperationalError as error:
            raise Failed(f"--reuse needs room in TMPDIR for its index: {error}") from error

    def _entries(
        self, folder: OutputFolder, manifest: OutputManifest, index: int
    ) -> Iterator[tuple[bytes | None, str]]:
        names = [n for n in self._layout.results_in(manifest.format_version) if n != PRODUCT_ROW]
        rows = cells(folder.read_part(index, [*{*manifest.columns.values()}]), manifest.columns)
        for row, result in zip(rows, _read_results(folder, index, names), strict=True):
            if not is_written(result):
                continue
            key = _key_of_cells(row)
            if self._index.execute("SELECT 1 FROM wanted WHERE key = ?", [key]).fetchone():
                yield key, json.dumps(result)
            elif isinstance(request := parse(self._writer, row), Request):
                yield _key_of_request(request), json.dumps(result)

    def _find(self, row: Mapping[str, Any]) -> Result | None:
        if found := self._stored(_key_of_cells(row)):
            return found
        request = parse(self._writer, row)
        return self._stored(_key_of_request(request)) if isinstance(request, Request) else request

    def _stored(self, key: bytes | None) -> Result | None:
        found = self._index.execute("SELECT result FROM results WHERE key = ?", [key]).fetchone()
        return json.loads(found[0]) if found else None


def keep_good_rows(shard: Shard, folder: OutputFolder, names: list[str]) -> Shard:
    """Fill the shard with the results in its part, leaving only the errors to write again."""
    rows = zip(_read_results(folder, shard.index, names), shard.known, strict=True)
    return replace(shard, known=[new if old["status"] == "error" else old for old, new in rows])


def _read_results(folder: OutputFolder, index: int, names: list[str]) -> list[Result]:
    digests = digests_in(folder.read_footer(index)[1], folder, index).tolist()
    rows = zip(folder.read_part(index, names).to_pylist(), digests, strict=True)
    return [result | {WORDING: wording} for result, wording in rows]


def _key_of_cells(row: Mapping[str, Any]) -> bytes | None:
    """None, which matches no key, for a cell that Python cannot hold."""
    try:
        return _digest(f"cells {sorted(values(row).items())!r}")
    except Exception:
        return None


def _key_of_request(request: Request) -> bytes:
    return _digest(json.dumps(request.content, sort_keys=True))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]
