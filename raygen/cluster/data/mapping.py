"""Run a `Map` step on a pool of actors: each shard of its input becomes a shard of its result."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa

from raygen.cluster.connection.session import Cluster
from raygen.cluster.data.pool import run_pool
from raygen.config import TrainResources
from raygen.progress import Progress
from raygen.storage.location import Location
from raygen.tasks.steps import SHARDS, Map, Results


@dataclass
class ShardMapper:
    run: Callable[[bytes], bytes]
    source: Location
    target: Location

    def __call__(self, batch: pa.Table) -> pa.Table:
        name = batch["shard"][0].as_py()
        (self.target / name).write_bytes(self.run((self.source / name).read_bytes()))
        return batch


def map_shards(
    step: Map, needs: Results, folder: Location, cluster: Cluster, resources: TrainResources
) -> None:
    """Shards that an earlier attempt finished are kept."""
    [need] = needs.values()
    source, target = need / SHARDS, folder / SHARDS
    reservation = cluster.reservation(resources.workers, gpus=0)
    cluster.require_shared(folder)
    shards = [file.name for file in source.children() if not file.name.startswith("_")]
    if not (pending := [name for name in shards if not (target / name).exists()]):
        return
    arguments = [step.run, source, target]
    mapped = run_pool(ShardMapper, arguments, pending, cluster, reservation, reservation.workers)
    with closing(mapped), Progress(step.name, len(shards), "shards") as progress:
        for done, _ in enumerate(mapped, len(shards) - len(pending) + 1):
            progress.update(done)
