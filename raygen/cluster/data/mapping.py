"""Run a `Map` step with Ray Data: each shard of its input becomes a shard of its result."""

from collections.abc import Callable
from functools import partial

import ray.data

from raygen.cluster.connection.session import Cluster
from raygen.cluster.workers import wait_for_room
from raygen.config import TrainResources
from raygen.progress import Progress
from raygen.storage.location import Location
from raygen.tasks.steps import SHARDS, Map, Results


def map_shards(
    step: Map, needs: Results, folder: Location, cluster: Cluster, resources: TrainResources
) -> None:
    """Shards that an earlier attempt finished are kept."""
    [source], target = needs.values(), folder / SHARDS
    reservation = cluster.reservation(resources.workers, gpus=0)
    cluster.require_shared(folder)
    shards = [file for file in (source / SHARDS).children() if not file.name.startswith("_")]
    pending = [{"name": file.name} for file in shards if not (target / file.name).exists()]
    if not pending:
        return
    wait_for_room(cluster, cluster.reservation(1, gpus=0))
    items = ray.data.from_items(pending, override_num_blocks=len(pending))
    items.context.enable_progress_bars = items.context.print_on_execution_start = False
    mapped = items.map(
        partial(_map_one, step.run, source / SHARDS, target),
        compute=ray.data.TaskPoolStrategy(size=reservation.workers),
    )
    with Progress(step.name, len(shards), "shards") as progress:
        for done, _ in enumerate(mapped.iter_rows(), len(shards) - len(pending) + 1):
            progress.update(done)


def _map_one(
    run: Callable[[bytes], bytes], source: Location, target: Location, row: dict[str, str]
) -> dict[str, str]:
    (target / row["name"]).write_bytes(run((source / row["name"]).read_bytes()))
    return row
