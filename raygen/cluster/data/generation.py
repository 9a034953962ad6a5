"""Generate on a pool of actors. They count for themselves how often a shard has crashed one."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing

import ray

from raygen.cluster.connection.probes import live_nodes
from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.data.pool import run_pool
from raygen.cluster.workers import take_device
from raygen.errors import Failed
from raygen.generation.attempts import Site
from raygen.generation.tally import Receipt
from raygen.generation.worker import Assignment, Worker


class ShardWriter:
    """Loads the model with its first shard, so that a loading error is reported like any other."""

    def __init__(self, assignment: Assignment) -> None:
        node = ray.get_runtime_context().get_node_id()
        self._worker = Worker(assignment, Site(node, _live_nodes, str(take_device())))

    def handle(self, index: int, is_retry: bool) -> Receipt | Failed | OSError:
        # Returned, not raised: Ray would bury the message in a traceback.
        try:
            return self._worker.write(index, is_retry=is_retry)
        except Failed as error:
            return Failed(str(error))
        except OSError as error:
            return OSError(str(error))


def write_shards(
    assignment: Assignment,
    batches: Iterable[Sequence[int]],
    cluster: Cluster,
    reservation: Reservation,
    max_workers: int,
    min_shards: int,
) -> Generator[Receipt, None, None]:
    """Yield each shard's receipt once it is written. The pool may grow to `max_workers` actors."""
    reports = run_pool(
        ShardWriter, [assignment], batches, cluster, reservation, max_workers, min_shards
    )
    with closing(reports):
        for report in reports:
            if isinstance(report, Exception):
                raise report
            yield report


def _live_nodes() -> list[str]:
    return [node["NodeID"] for node in live_nodes()]
