"""Generate on a pool of actors. They count for themselves how often a shard has crashed one."""

from collections.abc import Generator, Sequence
from contextlib import closing

import pyarrow as pa
import ray

from raygen.cluster.connection.probes import live_nodes
from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.data.pool import run_pool
from raygen.cluster.workers import take_device
from raygen.errors import Failed
from raygen.generation.attempts import Site
from raygen.generation.worker import Assignment, Worker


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
    reports = run_pool(ShardWriter, [assignment], shards, cluster, reservation, max_workers)
    with closing(reports):
        for report in reports:
            if report["failed"]:
                raise Failed(report["failed"])
            if report["storage"]:
                raise OSError(report["storage"])
            yield report["shard"]


def _live_nodes() -> list[str]:
    return [node["NodeID"] for node in live_nodes()]
