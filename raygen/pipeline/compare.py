"""Write each system's text for every distinct test input, and score them side by side."""

import logging
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from raygen.cluster.connection.session import Cluster
from raygen.config import Data, Job, TableShape
from raygen.pipeline import bulk
from raygen.pipeline.evaluate import Evaluation, evaluate
from raygen.pipeline.evaluate.columns import texts_of
from raygen.pipeline.model import ModelBuilder
from raygen.storage.location import Location
from raygen.storage.model_folder import ModelFolder
from raygen.storage.output_folder import as_parquet
from raygen.storage.tables import ReadOptions, as_products, find_column, read_table
from raygen.tasks.known import TASKS
from raygen.tasks.systems import open_system

log = logging.getLogger(__name__)

_BASELINES = ("base", "greedy", "injtype", "lead3")


def baseline_of(systems: Collection[str]) -> str | None:
    """The system that the others are compared with."""
    return next((name for name in _BASELINES if name in systems), None)


def compare(
    job: Job,
    data: Data,
    builder: ModelBuilder,
    cluster: Cluster,
    *,
    only: str | None = None,
    into: Location | None = None,
) -> tuple[dict[str, Location], dict[str, Evaluation]]:
    """Each system's output folder and scores; or only the default system's, if it is named."""
    model, output = ModelFolder.open(builder.location), builder.location.parent
    split = data.test or data.dev or _held_out(job, data, builder)
    if data.test is None:
        log.info("There is no data.test: these scores are on the rows that tuning has seen")

    specs = {
        name: open_system(model.location.uri, system=name, classes=job.classes)
        for name in ([only] if only else model.manifest.systems)
    }
    writer = specs[model.manifest.default].load()
    read = ReadOptions(data.encoding, data.delimiter, (data.target, *writer.expected_columns))
    table = read_table(split, read)
    target = find_column(data.target, table.column_names)
    # Held-out rows are products already, and all have texts.
    if (data.test or data.dev) and not (scored := _scored_rows(table, data, target)).equals(table):
        file = output / "_steps" / "test-references.parquet"
        file.write_bytes(as_parquet(scored, {}))
        table, split = scored, file.uri
    if target and not any(texts_of(table, target)):
        table, target = table.drop_columns(target), None
    table = table.drop_columns([target] if target else [])
    columns = list(writer.map_columns(table).columns.values())
    inputs = output / "_steps" / "test-inputs.parquet"
    inputs.write_bytes(as_parquet(_distinct(table, columns), {}))

    # These folders are written again whenever the model or the test split changes.
    options = bulk.Options(
        resources=job.resources.generate, max_failed=None, overwrite=True, shape=TableShape()
    )
    folders = {name: (into or output / "generated") / name for name in specs}
    for name, spec in specs.items():
        log.info("generate-%s:", name)
        summary = bulk.generate(
            spec, inputs.uri, folders[name].uri, cluster=cluster, options=options
        )
        log.info("%s", summary)
    if target is None:
        log.info(
            "%s has no texts in %r, so the systems are not scored", Location.of(split), data.target
        )
        return folders, {}

    baseline = baseline_of(folders)
    evaluations = evaluate(
        [folder.uri for folder in folders.values()],
        split,
        protocol=TASKS[job.task].protocol,
        baseline=baseline and folders[baseline].uri,
        text_column=target,
        input_columns=columns,
        encoding=data.encoding,
        delimiter=data.delimiter,
    )
    return folders, {
        name: replace(evaluation, baseline=None) if name == baseline else evaluation
        for name, evaluation in zip(folders, evaluations, strict=True)
    }


def _scored_rows(table: pa.Table, data: Data, target: str | None) -> pa.Table:
    """One row for each product. If only some have a text, those."""
    table = as_products(table, data.shape)
    has_text = list(map(bool, texts_of(table, target))) if target else []
    return table.filter(pa.array(has_text)) if any(has_text) else table


def _held_out(job: Job, data: Data, builder: ModelBuilder) -> str:
    """The training rows that were kept for development, as a table of their own."""
    corpus = TASKS[job.task].corpus.load(builder.executor.run(builder.plan.codec))
    rows = [row | {data.target: text} for row, text in corpus.development()]
    file = builder.location.parent / "_steps" / "held-out.parquet"
    file.write_bytes(as_parquet(pa.Table.from_pylist(rows), {}))
    return file.uri


def _distinct(table: pa.Table, columns: list[str]) -> pa.Table:
    first: dict[str, int] = {}
    for index, row in enumerate(table.select(columns).to_pylist()):
        first.setdefault(repr(row), index)
    return table.take(pa.array(first.values(), pa.int64()))
