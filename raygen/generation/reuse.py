"""The results of an earlier run, looked up by the values that the model read from each row."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterator
from dataclasses import replace

from raygen.errors import Damaged, Failed
from raygen.generation.columns import Layout, Result, cells, is_written, parse
from raygen.generation.shards import Shard
from raygen.generation.wordings import WORDING, digests_in
from raygen.progress import Progress
from raygen.storage.output_folder import PRODUCT_ROW, OutputFolder, OutputManifest
from raygen.tasks.writer import Request, Writer

log = logging.getLogger(__name__)


class EarlierResults:
    """An index in a temporary file, so memory use does not grow with the number of rows."""

    def __init__(self, writer: Writer, layout: Layout) -> None:
        self._writer, self._layout = writer, layout
        self._index = sqlite3.connect("")  # on disk, and deleted however the process ends
        self._index.execute("CREATE TABLE results (content BLOB PRIMARY KEY, result TEXT)")

    def close(self) -> None:
        self._index.close()

    def add(self, folder: OutputFolder, manifest: OutputManifest) -> None:
        """Index the parts that the folder has, whether or not its run finished."""
        parts = folder.published()
        with Progress("indexing the earlier output", len(parts), "parts") as progress:
            for done, index in enumerate(parts, 1):
                try:
                    self._index.executemany(
                        "INSERT OR IGNORE INTO results VALUES (?, ?)",
                        self._entries(folder, manifest, index),
                    )
                    self._index.commit()
                except Damaged:
                    log.warning("%s is damaged, so none of it is reused", folder.part(index))
                except sqlite3.OperationalError as error:
                    raise Failed(f"--reuse needs room in TMPDIR for its index: {error}") from error
                progress.update(done)

    def fill(self, shard: Shard) -> Shard:
        rows = zip(cells(shard.rows, self._layout.reads), shard.known, strict=True)
        known = [found or self._find(parse(self._writer, row)) for row, found in rows]
        return replace(shard, known=known)

    def _entries(
        self, folder: OutputFolder, manifest: OutputManifest, index: int
    ) -> Iterator[tuple[bytes, str]]:
        names = [n for n in self._layout.results_in(manifest.format_version) if n != PRODUCT_ROW]
        rows = cells(folder.read_part(index, [*{*manifest.columns.values()}]), manifest.columns)
        for row, result in zip(rows, _read_results(folder, index, names), strict=True):
            if is_written(result) and isinstance(request := parse(self._writer, row), Request):
                yield _digest(request), json.dumps(result)

    def _find(self, request: Request | Result) -> Result | None:
        if not isinstance(request, Request):
            return request
        query = "SELECT result FROM results WHERE content = ?"
        found = self._index.execute(query, [_digest(request)]).fetchone()
        return json.loads(found[0]) if found else None


def keep_good_rows(shard: Shard, folder: OutputFolder, names: list[str]) -> Shard:
    """Fill the shard with the results in its part, leaving only the errors to write again."""
    rows = zip(_read_results(folder, shard.index, names), shard.known, strict=True)
    return replace(shard, known=[new if old["status"] == "error" else old for old, new in rows])


def _read_results(folder: OutputFolder, index: int, names: list[str]) -> list[Result]:
    digests = digests_in(folder.read_footer(index)[1], folder, index).tolist()
    rows = zip(folder.read_part(index, names).to_pylist(), digests, strict=True)
    return [result | {WORDING: wording} for result, wording in rows]


def _digest(request: Request) -> bytes:
    return hashlib.sha256(json.dumps(request.content, sort_keys=True).encode()).digest()[:16]
