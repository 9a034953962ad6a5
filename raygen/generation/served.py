"""A bulk run whose speaker is behind a server.

The driver makes every request, so there is one limit, one budget and one pause, and no worker
needs the key. It writes several shards at once, each in a thread, so that the server has work
while the replies of another shard are being checked.
"""

from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from raygen.checkers.verdict import Findings
from raygen.generation.attempts import Attempts, Site
from raygen.generation.columns import Result, cells
from raygen.generation.decoder import Decoder
from raygen.generation.plan import RunPlan
from raygen.generation.shards import Shard
from raygen.generation.staging import staging
from raygen.generation.summary import Summary
from raygen.generation.tally import Receipt
from raygen.generation.worker import Assignment, Worker
from raygen.progress import duration
from raygen.speakers.priority import RANK
from raygen.speakers.replies import Reply, ReplyFolder, Usage, describe, total_tokens
from raygen.storage.location import Location
from raygen.tasks.writer import Writer

if TYPE_CHECKING:  # they import the client, which other runs need not wait for
    from raygen.speakers.traffic import Traffic
    from raygen.tasks.prompted.checked import EndpointWriter

DRY_RUN_ROWS = 8  # they are paid for

_ROWS_AHEAD = 10_000  # of the finished parts. A slow check holds up the requests only past this
_WORKERS = 8  # the number that shards are cut for
_MAX_SHARDS = 128  # at once; enough for those rows, unless they are very long


def served_by(writer: Writer) -> "EndpointWriter | None":
    """The writer itself if it asks a server, or the one that it wraps if that does."""
    return getattr(writer, "served", None)


class ServedRun:
    def __init__(self, plan: RunPlan, served: "EndpointWriter") -> None:
        self._plan, self._served, self._traffic = plan, served, served.traffic
        self._replies = plan.staged / "replies"

    def count_earlier_runs(self) -> None:
        """Call this before the shards are staged, which deletes the parts to be written again."""
        plan = self._plan
        for index, part in plan.parts.items():
            if index in plan.pending:
                # Its errors are to be retried, so their replies must not be found again.
                (self._replies / str(index)).delete()
                self._folder(index).keep("earlier", Reply(choices=[], usage=part.usage))
            else:
                self._traffic.usage.update(part.usage)
        for index in map(int, self._replies.entries()):
            if index in plan.pending or plan.manifest is None:
                self._traffic.usage.update(self._folder(index).usage)

    def try_first_row(self) -> None:
        """So that a wrong key, model or address is found before an earlier output is replaced."""
        feed = self._plan.feed
        shard = next(feed.shards())
        rows = zip(cells(shard.rows, feed.layout.reads), shard.known, strict=True)
        decoder = Decoder(feed.writer, cache=False)
        with (
            self._traffic.keeping_replies(self._folder(0)),
            self._served.judging(lambda cases: [Findings()] * len(cases)),  # the run will check it
        ):
            for row in (row for row, known in rows if not known):
                if not self._traffic.usage:
                    decoder.write([row])

    def stage(self) -> list[int]:
        """All of the input, so that nothing is paid for if some of it cannot be read."""
        with staging(self._plan, _WORKERS, read_first=True) as batches:
            return sorted(chain.from_iterable(batches))

    def write(self, assignment: Assignment, shards: list[int]) -> Generator[Receipt, None, None]:
        """Yield each shard's receipt once it is written."""
        assignment = replace(assignment, spec=_Loaded(self._plan.feed.writer))
        sizes, unstarted = self._plan.sizes, deque(shards)
        running: dict[Future[Receipt], int] = {}
        with ThreadPoolExecutor(_MAX_SHARDS) as pool, closing(self._traffic):
            while unstarted or running:
                while unstarted and sum(sizes[each] for each in running.values()) < _ROWS_AHEAD:
                    index = unstarted.popleft()
                    running[pool.submit(self._write_shard, assignment, index)] = index
                for written in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[written]
                    yield written.result()

    def _write_shard(self, assignment: Assignment, index: int) -> Receipt:
        RANK.set(index)
        replies = self._folder(index)
        with self._traffic.keeping_replies(replies):
            receipt = _CountingWorker(assignment, replies).write(index)
        replies.delete()
        return receipt

    def _folder(self, index: int) -> ReplyFolder:
        return ReplyFolder(self._replies / str(index))


class _CountingWorker(Worker):
    """A part records what its rows cost, so that the count is as durable as the rows are."""

    def __init__(self, assignment: Assignment, replies: ReplyFolder) -> None:
        super().__init__(assignment, Site())
        self._replies = replies

    def _results(self, shard: Shard, attempts: Attempts) -> tuple[list[Result], Summary]:
        results, summary = super()._results(shard, attempts)
        return results, summary.model_copy(update={"usage": dict(self._replies.usage)})


@dataclass(frozen=True)
class _Loaded:
    """A spec that gives every thread the same writer."""

    writer: Writer
    locations: list[Location] = field(default_factory=list)

    def identity(self) -> dict[str, Any]:
        return {}

    def load(self, device: str = "cpu") -> Writer:
        return self.writer


def estimate(traffic: "Traffic", sampled: int, rows: int) -> str:
    """What `rows` will cost, going by the `sampled` rows that `traffic` has been used for."""
    scale, endpoint = rows / max(sampled, 1), traffic.endpoint
    usage = Usage({key: round(count * scale) for key, count in traffic.usage.items()})
    seconds = traffic.seconds * scale / min(endpoint.concurrency, max(rows, 1))
    line = (
        f"about {describe(usage)}, and {duration(seconds)} at {endpoint.concurrency} requests at "
        f"once, going by {sampled} rows that were sent, for {total_tokens(traffic.usage):,} tokens"
    )
    is_over = endpoint.budget is not None and total_tokens(usage) > endpoint.budget
    return line + "; that is over --budget" * is_over
