"""Turn one shard into one Parquet part. Actors run this, and so does the driver for few rows."""

from dataclasses import dataclass
from functools import cached_property

from raygen.errors import Damaged, Failed, plain
from raygen.generation.attempts import NO_ROWS, Attempts, Site
from raygen.generation.columns import FATAL, Layout, Result, cells, failure, is_written
from raygen.generation.decoder import Decoder
from raygen.generation.shards import Shard
from raygen.generation.summary import Summary
from raygen.generation.tally import Receipt
from raygen.generation.wordings import as_notes
from raygen.storage.lease import Lease
from raygen.storage.location import Location
from raygen.storage.output_folder import OutputFolder
from raygen.tasks.writer import WriterSpec

_SUSPECT_ROWS = 32  # a shard that killed its worker is tried in spans of this, then row by row
_DEATHS_OF_A_ROW = 2  # crashes on one row alone, after which the row is an error
_DEATHS_WITHOUT_ROWS = 4


@dataclass(frozen=True)
class Assignment:
    """The settings that all workers of a run share."""

    spec: WriterSpec
    layout: Layout
    folder: OutputFolder
    lease: Lease
    cache: bool


class Worker:
    def __init__(self, assignment: Assignment, site: Site) -> None:
        self._assignment, self._site = assignment, site

    def write(self, index: int, *, is_retry: bool = False) -> Receipt:
        """Publish a shard's part, and read it back. `is_retry` says that a worker died with it."""
        folder = self._assignment.folder
        if not (is_retry and folder.part(index).exists()):
            notes = folder.work / self._assignment.lease.token / f"{index}.json"
            self._publish(index, Attempts(notes if is_retry else None, self._site))
        try:
            return Receipt.read(folder, index)
        except Damaged as error:
            raise Failed(
                "a part was damaged as it was stored: run the same command again"
            ) from error

    def _publish(self, index: int, attempts: Attempts) -> None:
        task = self._assignment
        if attempts.deaths(NO_ROWS) >= _DEATHS_WITHOUT_ROWS:
            raise Failed(
                "workers keep dying as they load the model or write their rows: "
                "they may be short of memory, so try fewer of them"
            )
        attempts.begin(NO_ROWS)
        shard = Shard.load(self._staged, index)
        results, summary = self._results(shard, attempts)
        attempts.begin(NO_ROWS)
        part = task.layout.part(shard.start, shard.rows, results)
        task.lease.confirm()
        task.folder.write_part(index, part, summary.model_dump() | as_notes(results))

    def _results(self, shard: Shard, attempts: Attempts) -> tuple[list[Result], Summary]:
        reused = sum(is_written(known) for known in shard.known if known)
        if all(known and not self._assignment.layout.lacks_verdict(known) for known in shard.known):
            results = list(filter(None, shard.known))
            return results, Summary.of(shard.start, results, reused=reused)
        decoder = self._decoder
        decoder.decoded = decoder.cached = 0
        results = self._span(shard, range(len(shard.known)), attempts)
        return results, Summary.of(
            shard.start, results, decoded=decoder.decoded, cached=decoder.cached, reused=reused
        )

    def _span(self, shard: Shard, span: range, attempts: Attempts) -> list[Result]:
        deaths = attempts.deaths(span)
        if deaths and len(span) > 1:
            step = _SUSPECT_ROWS if len(span) > _SUSPECT_ROWS else 1
            pieces = (span[at : at + step] for at in range(0, len(span), step))
            return [found for piece in pieces for found in self._span(shard, piece, attempts)]
        if deaths >= _DEATHS_OF_A_ROW:
            return [failure("this row kept crashing its worker")]
        attempts.begin(span)
        known = shard.known[span.start : span.stop]
        layout = self._assignment.layout
        rows = list(cells(shard.rows.slice(span.start, len(span)), layout.reads))
        unchecked = {
            at: each for at, each in enumerate(known) if each and layout.lacks_verdict(each)
        }
        checked = self._decoder.recheck([rows[at] for at in unchecked], list(unchecked.values()))
        for at, result in zip(unchecked, checked, strict=True):
            known[at] = result
        unknown = (row for row, found in zip(rows, known, strict=True) if not found)
        written = iter(self._decoder.write(unknown))
        return [found or next(written) for found in known]

    @cached_property
    def _staged(self) -> Location:
        """From the manifest, since a worker may have started before the input's digest was made."""
        task = self._assignment
        task.lease.confirm()
        manifest = task.folder.manifest()
        assert manifest
        return task.folder.staged(manifest.origin)

    @cached_property
    def _decoder(self) -> Decoder:
        try:
            writer = self._assignment.spec.load(self._site.device)
        except FATAL:
            raise
        except Exception as error:
            raise Failed(f"a worker cannot load the model: {plain(error)}") from error
        return Decoder(writer, cache=self._assignment.cache)
