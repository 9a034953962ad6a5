"""A dry run: all of the input is read and parsed, and a few rows are generated and shown."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from raygen.generation.columns import Cells, Result, cells, is_written, parse, values
from raygen.generation.decoder import Cache, Decoder
from raygen.generation.plan import RunPlan
from raygen.generation.served import DRY_RUN_ROWS, estimate, served_by
from raygen.generation.shards import MAX_ROWS, MIN_ROWS, Shard
from raygen.generation.summary import Fault
from raygen.progress import duration, printable
from raygen.storage.output_folder import CONTINUATION
from raygen.tasks.writer import Request, Writer

_SHOWN = 3
_SECONDS_OF_DECODING = 1.0  # after which no larger batch is tried


class _RowCounts:
    """What a run would do with the rows."""

    def __init__(self, writer: Writer, reads: Mapping[str, str], *, cache: bool) -> None:
        self._writer, self._reads = writer, reads
        self._cache = Cache() if cache else None
        self.rows = self.continuing = self.reused = self.errors = self.decoded = 0
        self.faults: list[Fault] = []
        self.sample: list[tuple[int, Cells]] = []

    def take(self, shards: Iterable[Shard]) -> Iterator[dict[str, Any]]:
        """Count the rows, and pass on those that are left to write and can be read."""
        for shard in shards:
            rows = zip(cells(shard.rows, self._reads), shard.known, strict=True)
            for index, (row, known) in enumerate(rows, shard.start):
                self.rows += 1
                item = known or parse(self._writer, row)
                if isinstance(item, Request):
                    self._count_request(index, row, item)
                    yield values(row)
                else:
                    self._count_result(index, item)

    def _count_request(self, index: int, row: Cells, request: Request) -> None:
        if self._cache is not None:
            if self._cache.find([request.key]):
                return
            self._cache.keep(request.key, None)
        self.decoded += 1
        if len(self.sample) < MAX_ROWS:
            self.sample.append((index, row))

    def _count_result(self, index: int, result: Result) -> None:
        self.reused += is_written(result)
        self.continuing += result["status"] == CONTINUATION
        self.errors += result["status"] == "error"
        if result["status"] == "error" and len(self.faults) < _SHOWN:
            self.faults.append(Fault(row_index=index, **result))


def preview(plan: RunPlan, *, cache: bool) -> list[str]:
    """The lines that a dry run prints."""
    if plan.done:
        return [f"{plan.folder.location} has every row already"]
    counts = _RowCounts(plan.feed.writer, plan.feed.layout.reads, cache=cache)
    began = time.monotonic()
    rows = counts.take(filter(None, plan.shards(set(plan.pending))))
    lines = [printable(line) for line in plan.feed.writer.profile(rows)]
    deque(rows, maxlen=0)  # the profile may have stopped early
    seconds = time.monotonic() - began
    sampled = 0
    if served := served_by(plan.feed.writer):
        del counts.sample[DRY_RUN_ROWS:]
    if counts.sample:
        results, seconds_a_row = _try(plan.feed.writer, [row for _, row in counts.sample])
        sampled = len(results)
        seconds += seconds_a_row * counts.decoded
        for (index, row), result in zip(counts.sample[:_SHOWN], results, strict=False):
            lines += _show(index, row, result)
    cached = counts.rows - counts.decoded - counts.reused - counts.errors - counts.continuing
    continuing = f", {counts.continuing:,} continuation" if counts.continuing else ""
    return [
        *lines,
        *map(str, counts.faults),
        f"{counts.rows:,} rows to write: {counts.decoded:,} to decode, {cached:,} from the cache, "
        f"{counts.reused:,} reused, {counts.errors:,} unreadable{continuing}",
        estimate(served.traffic, sampled, counts.decoded)
        if served
        else f"about {duration(seconds)} on this machine's CPUs, going by {sampled} rows",
    ]


def _try(writer: Writer, rows: Sequence[Cells]) -> tuple[list[Result], float]:
    """The first rows' results, and the seconds that a row takes.

    A quick model is given ever larger batches, since a small one would overstate its cost.
    """
    decoder, results, rates = Decoder(writer, cache=False), list[Result](), []
    began = time.monotonic()
    while batch := rows[len(results) : max(MIN_ROWS, 4 * len(results))]:
        batch_began = time.monotonic()
        results += decoder.write(batch)
        rates.append((time.monotonic() - batch_began) / len(batch))
        if time.monotonic() - began > _SECONDS_OF_DECODING:
            break
    return results, min(rates)


def _show(index: int, row: Cells, result: Result) -> list[str]:
    facts = ", ".join(f"{key}={value}" for key, value in values(row).items() if value is not None)
    verdict = "" if result["status"] == "ok" else f" [{result['status']}: {result['detail']}]"
    text = (result.get("generated_text") or "") + verdict
    return [f"row {index}: {printable(facts)}", f"    {printable(text.strip())}"]
