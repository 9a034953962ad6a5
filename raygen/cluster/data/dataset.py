"""A model as one stage of a user's own Ray Data pipeline."""

import pyarrow as pa
import ray.data

from raygen.cluster.workers import take_device
from raygen.generation.columns import ROW_INDEX, Layout
from raygen.generation.inline import InlineWriter
from raygen.generation.shards import MAX_ROWS
from raygen.tasks.writer import WriterSpec


class Generate:
    def __init__(self, spec: WriterSpec) -> None:
        self._writer = InlineWriter(spec, str(take_device()))
        self._layouts: dict[pa.Schema, Layout] = {}

    def __call__(self, batch: pa.Table) -> pa.Table:
        if batch.schema not in self._layouts:
            self._layouts[batch.schema] = self._writer.layout(batch)
        # A dataset's rows have no fixed order to number them by.
        return self._writer.write(batch, self._layouts[batch.schema]).drop_columns(ROW_INDEX.name)


def apply(
    spec: WriterSpec, dataset: ray.data.Dataset, workers: int, gpus: float
) -> ray.data.Dataset:
    return dataset.map_batches(
        Generate,
        fn_constructor_args=[spec],
        batch_size=MAX_ROWS if gpus else MAX_ROWS // 8,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
        num_gpus=gpus,
    )
