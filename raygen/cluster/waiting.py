"""Time limits on waiting for workers. Ray, Train and Tune would wait silently for ever."""

import logging
import time

import ray
from ray._private.state import actors

from raygen.cluster.connection.deadline import WAITING, timed_out
from raygen.cluster.connection.session import Cluster, Reservation

log = logging.getLogger(__name__)

_POLL_SECONDS = 2.0
_START_SECONDS = 15.0  # that Ray may take to place a worker even when there is room


def wait_for_room(cluster: Cluster, reservation: Reservation) -> None:
    """Before a stage starts."""
    group = ray.util.placement_group([reservation.bundle] * reservation.workers)
    try:
        with cluster.waiting(str(reservation)):
            while not group.wait(timeout_seconds=1):
                pass
    finally:
        ray.util.remove_placement_group(group)


class WorkerWatch:
    """While a stage runs: notices that it has no worker, as its nodes are lost or others hold them.

    A stage's workers are this job's actors whose class names contain `actor_class`.
    """

    def __init__(self, cluster: Cluster, reservation: Reservation, actor_class: str) -> None:
        self._cluster = cluster
        self._what = str(reservation)
        self._actor_class = actor_class
        self._checked_at = self._last_seen = time.monotonic()
        self._logged = False

    def check(self) -> None:
        """Call this often. It raises `Failed` once the wait has lasted for `wait_timeout`."""
        now, timeout = time.monotonic(), self._cluster.wait_timeout
        if not self._cluster.joined or now - self._checked_at < _POLL_SECONDS:
            return
        self._checked_at = now
        if self._has_worker():
            if self._logged:
                self._cluster.require_shared()  # checks the nodes that joined during the wait
            self._last_seen, self._logged = time.monotonic(), False
        elif not self._logged and now - self._last_seen >= _START_SECONDS:
            log.info(WAITING, timeout, self._what)
            self._logged = True
        elif self._logged and now - self._last_seen >= timeout:
            raise timed_out(self._what, timeout)

    def _has_worker(self) -> bool:
        """A new actor has a port of its own once it has its resources.

        Until then it has none, or that of the node it waits on. A restarting one has its old port.
        """
        nodes = {(node["NodeID"], node["NodeManagerPort"]) for node in ray.nodes()}
        ours = actors(job_id=ray.JobID.from_hex(ray.get_runtime_context().get_job_id()))
        return any(
            self._actor_class in actor["ActorClassName"]
            and actor["State"] in ("ALIVE", "PENDING_CREATION")
            and actor["Address"]["Port"]
            and (actor["Address"]["NodeID"], actor["Address"]["Port"]) not in nodes
            for actor in ours.values()
        )
