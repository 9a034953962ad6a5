"""A Ray Data pool of actors that handle one shard at a time.

Only the names of shards pass through Ray. Its reader and writer are not used, since they duplicate
or lose rows when a process dies; and a lazy read would wait for a CPU that the actors hold.
"""

import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray
import ray.data

from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.connection.settings import muted
from raygen.cluster.waiting import WorkerWatch, wait_for_room
from raygen.errors import Failed, plain

Row = dict[str, Any]
_Report = Row | BaseException | None  # a shard's outcome, an error, or None at the end
_MAX_DEATHS_AT_START = 3
_POLL_SECONDS = 1.0


def run_pool(
    actor: type,
    arguments: Sequence[Any],
    shards: Sequence[int | str],
    cluster: Cluster,
    reservation: Reservation,
    max_workers: int,
) -> Generator[Row, None, None]:
    """Yield each row that an `actor(*arguments)` returns for a table with one `shard`.

    The pool starts with the workers of `reservation`, and may grow to `max_workers`.
    """
    one = replace(reservation, workers=1)
    wait_for_room(cluster, one)
    items = ray.data.from_items([{"shard": s} for s in shards], override_num_blocks=len(shards))
    context = items.context  # this dataset's own copy
    context.enable_progress_bars = context.print_on_execution_start = False
    context.max_consecutive_actor_init_deaths = _MAX_DEATHS_AT_START
    context.execution_no_progress_timeout_s = -1  # a shard may take any time
    # Ray's retries stay unlimited, since a limit would fail the run when a node is lost.
    dataset = items.map_batches(
        actor,
        fn_constructor_args=arguments,
        batch_size=1,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(
            min_size=min(reservation.workers, len(shards)), max_size=min(max_workers, len(shards))
        ),
        num_cpus=1,
        num_gpus=reservation.gpus,
    )
    watch = WorkerWatch(cluster, one, actor.__name__)
    with _running(dataset) as reports:
        while True:
            watch.check()
            try:
                report = reports.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if report is None:
                return
            if isinstance(report, BaseException):
                raise Failed(f"the workers stopped: {plain(report)}") from report
            yield report


@contextmanager
def _running(dataset: ray.data.Dataset) -> Iterator[queue.SimpleQueue[_Report]]:
    """Ray Data can only be waited on without a timeout, so a thread does that."""
    reports: queue.SimpleQueue[_Report] = queue.SimpleQueue()
    # The public iterators give no way to stop the actors in the middle of a shard.
    executor = dataset._create_executor()
    with muted():  # Ray's core warns of how Ray Data itself makes its first actor
        bundles = dataset._build_bundle_iterator(executor)

    def collect() -> None:
        try:
            for finished in bundles:
                references: list[Any] = finished.block_refs
                for block in ray.get(references):
                    for row in block.to_pylist():
                        reports.put(row)
            reports.put(None)
        except BaseException as error:
            reports.put(error)

    threading.Thread(target=collect, daemon=True).start()
    try:
        yield reports
    finally:
        executor.shutdown(force=True)
