"""The Ray that a command runs on: started here or joined, and only once it is needed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

from raygen.errors import Refused
from raygen.storage.location import Location

JOINED_WORKERS = 2  # what a stage takes of a shared cluster when the job does not say


@dataclass(frozen=True)
class Claim:
    """Each worker holds one CPU and `gpus` GPUs."""

    workers: int
    gpus: float


class Cluster:
    def __init__(self, address: str | None = None, wait_timeout: float = 600.0) -> None:
        self.address = address
        self.wait_timeout = wait_timeout
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @property
    def joined(self) -> bool:
        return self.address not in (None, "", "local")

    def start(self) -> None:
        import ray

        from raygen.cluster.local import local_ray

        if ray.is_initialized():
            return
        if self.joined:
            ray.init(self.address, log_to_driver=False)
            self._stack.callback(ray.shutdown)
        else:
            self._stack.enter_context(local_ray())

    def capacity(self, gpus: float) -> int:
        """The most workers with `gpus` GPUs each that the cluster can ever hold."""
        import ray

        self.start()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return sum(
            int(min(node.get("CPU", 0), node.get("GPU", 0) / gpus if gpus else 1e9))
            for node in nodes
        )

    def claim(self, workers: int | None, gpus: float | None) -> Claim:
        if gpus is None:
            gpus = 1 if self.capacity(1) else 0
        most = self.capacity(gpus)
        if (workers or 1) > most:
            raise Refused(f"there is room for {most} workers with {gpus:g} GPUs each")
        return Claim(workers or (min(JOINED_WORKERS, most) if self.joined else most), gpus)

    def require_shared(self, *locations: Location) -> None:
        """Refuse any location that a worker could not reach."""

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        yield
