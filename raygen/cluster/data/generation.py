"""Generate with a Ray Data pool of actors, each of which writes one shard at a time.

Only shard numbers pass through Ray. Its reader and writer are not used, since they duplicate or
lose rows when a process dies; and a lazy read would wait for a CPU that the actors hold.
"""

import logging
import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import ray
import ray.data

from raygen.cluster.connection.probes import live_nodes
from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.connection.settings import muted
from raygen.cluster.workers import take_device, wait_for_room, wait_if_nodes_are_lost
from raygen.errors import Failed, plain
from raygen.generation.attempts import Site
from raygen.generation.worker import Assignment, Worker

log = logging.getLogger(__name__)

_Report = dict[str, Any] | BaseException | None  # a shard's outcome, an error, or None at the end
_MAX_DEATHS_AT_START = 3
_POLL_SECONDS = 5.0


class ShardWriter:
    """Loads the model with its first shard, so that a loading error is reported like any other."""

    def __init__(self, assignment: Assignment) -> None:
        node = ray.get_runtime_context().get_node_id()
        self._worker = Worker(assignment, Site(node, _live_nodes, str(take_device())))

    def __call__(self, batch: pa.Table) -> pa.Table:
        index = batch["shard"][0].as_py()
        report = {"shard": index, "failed": "", "storage": ""}
        # Returned, not raised: Ray would bury the message in a traceback.
        try:
            self._worker.write(index)
        except Failed as error:
            report["failed"] = str(error)
        except OSError as error:
            report["storage"] = str(error)
        return pa.Table.from_pylist([report])


def write_shards(
    assignment: Assignment,
    shards: Sequence[int],
    cluster: Cluster,
    reservation: Reservation,
    max_workers: int,
) -> Generator[int, None, None]:
    """Yield each shard's number once it is written. The pool may grow to `max_workers` actors."""
    one = Reservation(1, reservation.gpus)
    wait_for_room(cluster, one)
    with _running(_dataset(assignment, shards, reservation, max_workers)) as reports:
        silence = 0.0
        while True:
            try:
                report, silence = reports.get(timeout=_POLL_SECONDS), 0.0
            except queue.Empty:
                wait_if_nodes_are_lost(cluster, one)
                if (silence := silence + _POLL_SECONDS) >= cluster.wait_timeout:
                    log.warning("no part for %g s: rows are slow, or others hold the CPUs", silence)
                    silence = 0.0
                continue
            if report is None:
                return
            if isinstance(report, BaseException):
                raise Failed(f"the workers stopped: {plain(report)}") from report
            if report["failed"]:
                raise Failed(report["failed"])
            if report["storage"]:
                raise OSError(report["storage"])
            yield report["shard"]


def _dataset(
    assignment: Assignment, shards: Sequence[int], reservation: Reservation, max_workers: int
) -> ray.data.Dataset:
    items = ray.data.from_items([{"shard": i} for i in shards], override_num_blocks=len(shards))
    context = items.context  # this dataset's own copy
    context.enable_progress_bars = context.print_on_execution_start = False
    context.max_consecutive_actor_init_deaths = _MAX_DEATHS_AT_START
    context.execution_no_progress_timeout_s = -1  # a shard may take any time
    # Ray's retries stay unlimited, since a limit would fail the run when a node is lost.
    # The workers themselves count how often a shard has crashed one.
    return items.map_batches(
        ShardWriter,
        fn_constructor_args=[assignment],
        batch_size=1,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(
            min_size=min(reservation.workers, len(shards)), max_size=min(max_workers, len(shards))
        ),
        num_cpus=1,
        num_gpus=reservation.gpus,
    )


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


def _live_nodes() -> list[str]:
    return [node["NodeID"] for node in live_nodes()]
