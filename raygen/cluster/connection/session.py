"""The Ray that a command runs on: started here or joined, and only once it is needed.

Ray is imported by `start`, so a command that never starts it does not pay for the import.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

from raygen.cluster.connection.capacity import AutoscalerLimits, capacity
from raygen.cluster.connection.deadline import deadline
from raygen.config.resources import WAIT_TIMEOUT
from raygen.errors import Refused
from raygen.redaction import register_uris
from raygen.storage.location import Location

log = logging.getLogger(__name__)

JOINED_WORKERS = 2  # the default number of workers for a stage on a shared cluster


@dataclass(frozen=True)
class Reservation:
    """Each worker holds one CPU and `gpus` GPUs."""

    workers: int
    gpus: float

    @property
    def bundle(self) -> dict[str, float]:
        """The resources of one worker."""
        return {"CPU": 1, "GPU": self.gpus} if self.gpus else {"CPU": 1}

    def __str__(self) -> str:
        workers = "1 worker" if self.workers == 1 else f"{self.workers} workers"
        return f"{workers} ({self.gpus:g} GPU each)" if self.gpus else workers


class Cluster:
    """With no address, a private Ray on this machine. Leaving the `with` block disconnects."""

    def __init__(self, address: str | None = None, wait_timeout: float = WAIT_TIMEOUT) -> None:
        register_uris(address)
        self.address = None if address in ("", "local") else address
        self.wait_timeout = wait_timeout
        self.joined = self.address is not None
        self._stack = ExitStack()
        self._started = False
        self._limits = AutoscalerLimits()
        self._shared: list[Location] = []
        self._checked: set[str] = set()  # nodes that have our packages and see `_shared`
        self._default_logged = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._started = False
        self._stack.__exit__(*error)

    def __getstate__(self) -> dict[str, Any]:
        """A task gets what is known of the cluster, and leaves the connection to the driver."""
        return vars(self) | {"_stack": ExitStack()}

    def start(self) -> None:
        """Start or join Ray. One that the caller has initialised is used, and left running."""
        if self._started:
            return
        import ray

        from raygen.cluster.connection import join, local, probes

        if ray.is_initialized():
            node: Any = ray._private.worker.global_worker.node
            self.joined = not node.is_head()  # is_head: this process started the head
        elif self.address:
            self._stack.enter_context(join.joined_ray(self.address))
        else:
            self._stack.enter_context(local.local_ray())
        if self.joined:
            with self.waiting("the cluster's head to answer"):
                self._limits = probes.ask_limits()
        self._started = True

    def reservation(self, workers: int | None, gpus: float | None) -> Reservation:
        """Fill in the defaults of a request, and refuse one that can never be met.

        By default each worker has a GPU if there are any, and there are as many workers as fit on
        this machine, or `JOINED_WORKERS` on a joined cluster.
        """
        self.start()
        if gpus is None:
            gpus = 1 if self._capacity(1) else 0
        most, limited = self._capacity(gpus), self._limits.max_nodes is not None
        if limited and (workers or 1) > most:
            raise Refused(self._too_many(workers or 1, gpus, most))
        if workers is None and self.joined:
            workers = min(JOINED_WORKERS, most) if limited else JOINED_WORKERS
            if not self._default_logged:
                self._default_logged = True
                log.info("taking at most %d workers of the cluster; `resources` sets more", workers)
        return Reservation(workers or most, gpus)

    def require_shared(self, *locations: Location) -> None:
        """Refuse a location that a present or future node could not reach."""
        self.start()
        if not self.joined:
            return
        from raygen.cluster.connection.probes import SHARE_ADVICE

        for location in locations:
            if location.is_local and self._limits.max_nodes != 0:
                raise Refused(
                    f"{location} is a local path, and this cluster adds nodes that would not "
                    f"have it: {SHARE_ADVICE}"
                )
        self._check_nodes([place for place in locations if place not in self._shared])

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        """Wrap a loop that waits for resources, to log the wait and end it at `wait_timeout`."""
        with deadline(what, self.wait_timeout):
            yield
        if self.joined:
            self._check_nodes([])  # nodes may have joined during the wait

    def _check_nodes(self, new: list[Location]) -> None:
        from raygen.cluster.connection import probes

        nodes = [node for node in probes.live_nodes() if node["Resources"].get("CPU")]
        unseen = [node for node in nodes if node["NodeID"] not in self._checked]
        with deadline("the cluster's nodes to answer", self.wait_timeout):
            probes.check_packages(unseen)
            probes.check_shared(unseen, self._shared)
            probes.check_shared(nodes, new)
        self._checked.update(node["NodeID"] for node in unseen)
        self._shared += new

    def _capacity(self, gpus: float) -> int:
        from raygen.cluster.connection.probes import live_nodes

        return capacity([node["Resources"] for node in live_nodes()], self._limits, gpus)

    def _too_many(self, workers: int, gpus: float, most: int) -> str:
        where = "the cluster" if self.joined else "this machine"
        has = "can grow to hold" if self._limits.max_nodes else "has room for"
        each = f"1 CPU and {gpus:g} GPU" if gpus else "1 CPU"
        return (
            f"{where} {has} {most} workers of {each}, not {workers}: "
            "ask for fewer workers or GPUs in `resources`"
        )
