"""Run a `Map` step on a pool of actors: each shard of its input becomes a shard of its result."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from raygen.cluster.connection.session import Cluster
from raygen.cluster.data.pool import run_pool
from raygen.cluster.workers import take_device
from raygen.config import Resources
from raygen.progress import Progress
from raygen.storage.location import Location
from raygen.tasks.steps import SHARDS, Map, Results


@dataclass
class ShardMapper:
    step: Map
    needs: Results
    source: Location
    target: Location

    @cached_property
    def run(self) -> Callable[[bytes], bytes]:
        return self.step.mapper(self.needs, take_device())

    def handle(self, name: str, is_retry: bool) -> None:
        (self.target / name).write_bytes(self.run((self.source / name).read_bytes()))


def map_shards(
    step: Map, needs: Results, folder: Location, cluster: Cluster, resources: Resources
) -> None:
    """Shards that an earlier attempt finished are kept."""
    source, target = needs[step.needs[0].name] / SHARDS, folder / SHARDS
    if step.runs_models:
        reservation = cluster.reservation(resources.tune.workers, resources.tune.gpus)
    else:
        reservation = cluster.reservation(resources.train.workers, gpus=0)
    cluster.require_shared(folder)
    shards = [file.name for file in source.children() if not file.name.startswith("_")]
    if not (pending := [name for name in shards if not (target / name).exists()]):
        return
    arguments = [step, needs, source, target]
    mapped = run_pool(ShardMapper, arguments, [pending], cluster, reservation, reservation.workers)
    with closing(mapped), Progress(step.name, len(shards), "shards") as progress:
        for done, _ in enumerate(mapped, len(shards) - len(pending) + 1):
            progress.update(done)
