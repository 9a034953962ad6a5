"""Write exactly one output row for every row of an input, even if processes die during the run."""

import logging
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from raygen.cluster.connection.session import Cluster, Reservation
from raygen.errors import Failed
from raygen.generation.attempts import Site
from raygen.generation.feed import Feed
from raygen.generation.keeping import KeepingSpec
from raygen.generation.plan import Options, RunPlan
from raygen.generation.preview import preview
from raygen.generation.served import ServedRun, served_by
from raygen.generation.shards import MIN_ROWS
from raygen.generation.staging import staging
from raygen.generation.summary import Fault, Summary, read_faults
from raygen.generation.tally import Receipt
from raygen.generation.worker import Assignment, Worker
from raygen.pipeline.shapes import find_shape
from raygen.progress import Progress, printable
from raygen.speakers.replies import describe
from raygen.storage.lease import Lease
from raygen.storage.location import Location
from raygen.storage.model_folder import trained_shape
from raygen.storage.output_folder import OutputFolder
from raygen.storage.tables import ReadOptions, TableSource
from raygen.tasks.systems import open_system
from raygen.tasks.writer import WriterSpec

__all__ = [
    "Cluster",
    "Options",
    "ReadOptions",
    "Summary",
    "check",
    "dry_run",
    "generate",
    "keeping",
    "open_system",
]

log = logging.getLogger(__name__)

_DEFAULTS = Options()
_ROWS_FOR_A_SHAPE = 10_000


def keeping(spec: WriterSpec, model: str, column: str | None, classes: Sequence[str]) -> WriterSpec:
    """`spec`, changed to keep and check the text of any row that has one in `column`."""
    if column is None:
        return spec
    if nli := getattr(spec, "nli", None):  # a language model's own check, with its attributes
        return KeepingSpec(spec, replace(nli, text_column=column), column)
    checker = "nli" if model.startswith("hf:") else model
    return KeepingSpec(spec, open_system(checker, check_column=column, classes=classes), column)


def with_found_shape(spec: WriterSpec, input: str, options: Options) -> Options:
    """A language model that writes from attributes has no job to tell it a table's variants."""
    if not hasattr(spec, "nli") or not trained_shape(spec.locations).is_flat:
        return options
    read = replace(options.read, expected=tuple(spec.load().expected_columns))
    source, tables, rows = TableSource.open(input, read), [], 0
    for chunk in source.chunks():
        sound = [at for at in range(chunk.table.num_rows) if at not in chunk.errors]
        tables.append(chunk.table.take(pa.array(sound, pa.int64())))
        if (rows := rows + chunk.table.num_rows) >= _ROWS_FOR_A_SHAPE:
            break
    shape = find_shape(pa.concat_tables([source.schema.empty_table(), *tables]))
    if shape.variants:
        names = printable(", ".join(shape.variants.product_columns))
        log.info("a row that leaves these empty continues a product: %s", names)
    return replace(options, shape=shape)


def generate(
    spec: WriterSpec, input: str, output: str, *, cluster: Cluster, options: Options = _DEFAULTS
) -> Summary:
    """Write what `output` still lacks. Raises `TooManyBadRows` above `options.max_failed`."""
    with _saying_how_to_continue(Location.of(output)):
        summary, succeeded = _write(spec, input, output, cluster, options)
    for fault in summary.examples:
        log.warning("%s", fault)
    if summary.usage:
        log.info("paid for: %s", describe(summary.usage))
    if not succeeded:
        raise summary.too_many(
            f"Every row is in {Location.of(output)}, without _SUCCESS. To accept them, run again "
            "with a higher --max-failed; to try the errors again, with --retry-errors "
            "(in a job, generate.max_failed and generate.retry_errors)"
        )
    return summary


def check(
    spec: WriterSpec,
    input: str,
    show: Callable[[Fault], None],
    *,
    cluster: Cluster,
    options: Options,
) -> Summary:
    """Run into a temporary folder, and show the rows that failed."""
    with tempfile.TemporaryDirectory(prefix="raygen-check-") as output:
        summary, succeeded = _write(spec, input, output, cluster, options)
        for fault in read_faults(OutputFolder(Location.of(output))):
            show(fault)
    if not succeeded:
        raise summary.too_many("They are listed above")
    return summary


def dry_run(spec: WriterSpec, input: str, output: str | None, options: Options) -> list[str]:
    """Lines that say what `generate` would do. Writes nothing, and does not start Ray."""
    with tempfile.TemporaryDirectory() as nowhere:
        feed, folder = _open(spec, input, output or nowhere, options)
        return preview(RunPlan(spec, feed, folder, options), cache=options.cache)


def _open(spec: WriterSpec, input: str, output: str, options: Options) -> tuple[Feed, OutputFolder]:
    shape = options.shape or trained_shape(spec.locations)
    feed = Feed(input, options.read, options.limit, spec.load(), shape)
    folder = OutputFolder(Location.of(output))
    foreign = folder.foreign_entries()
    folder.refuse_overlap(feed.location, feed.source.locations)
    feed.log_columns()
    if seen := [name for name in foreign if not name.startswith(("_", "."))]:
        log.warning(
            "%s also holds %s, which raygen leaves alone: read the output as part-*.parquet",
            folder.location,
            printable(seen[0]) + (f" and {len(seen) - 1} more" if seen[1:] else ""),
        )
    return feed, folder


def _write(
    spec: WriterSpec, input: str, output: str, cluster: Cluster, options: Options
) -> tuple[Summary, bool]:
    feed, folder = _open(spec, input, output, options)
    with folder.held() as lease:
        plan = RunPlan(spec, feed, folder, options)
        if plan.done:
            log.info("%s has every row already", folder.location)
        else:
            write = _write_served if served_by(feed.writer) else _write_pending
            write(plan, lease, cluster, options)
            feed.require_unchanged()
        summary = plan.tally.summary()
        if not folder.succeeded:
            lease.confirm()
            folder.finish(summary.model_dump(), success=summary.within(options.max_failed))
        return summary, folder.succeeded


def _write_pending(plan: RunPlan, lease: Lease, cluster: Cluster, options: Options) -> None:
    assignment = Assignment(plan.spec, plan.feed.layout, plan.folder, lease, options.cache)
    if _runs_here(plan, cluster, options):
        worker = Worker(assignment, Site())
        with staging(plan, workers=1) as batches:
            for index in chain.from_iterable(batches):
                plan.tally.add(worker.write(index))
        return

    from raygen.cluster.data.generation import write_shards  # importing Ray takes seconds
    from raygen.cluster.data.readers import Readers, readers_for

    # Workers are reserved first, so an impossible request is refused before anything is replaced.
    weights = getattr(plan.spec, "worker_memory", int)()  # only pretrained models are large
    pool, most = _reserve([*plan.spec.locations, plan.folder.location], cluster, options, weights)
    with ExitStack() as stack:
        if readers := readers_for(most):
            plan.feed.readers = stack.enter_context(closing(Readers(readers))).chunks
        batches = stack.enter_context(staging(plan, most))
        _count(plan, write_shards(assignment, batches, cluster, pool, most, plan.min_shards))


def _write_served(plan: RunPlan, lease: Lease, cluster: Cluster, options: Options) -> None:
    """The driver asks the server and writes the parts, and the cluster checks the texts."""
    served = served_by(plan.feed.writer)
    assert served
    run, traffic = ServedRun(plan, served), served.traffic
    with ExitStack() as stack:
        if cluster.joined or options.resources.gpus or not plan.feed.has_at_most(MIN_ROWS):
            from raygen.cluster.judges import Judges  # importing Ray takes seconds

            pool = _reserve(served.nli.locations, cluster, options)
            judges = Judges(served.nli, cluster, *pool, is_stopped=lambda: traffic.is_closed)
            stack.enter_context(served.judging(judges))
        run.count_earlier_runs()
        if plan.manifest is None and not options.reuse:
            run.try_first_row()
        shards = run.stage()
        assignment = Assignment(plan.spec, plan.feed.layout, plan.folder, lease, options.cache)
        try:
            _count(plan, run.write(assignment, shards))
        except Failed as error:
            raise Failed(f"{error}. Every reply is kept, for the same command to go on") from error


def _count(plan: RunPlan, written: Generator[Receipt, None, None]) -> None:
    """Add up the parts as they are written, and show the progress."""
    if done := sum(part.rows for part in plan.tally.parts.values()):
        of_total = f" of {sum(plan.sizes):,}" if plan.is_read else ""
        log.info("continuing: %s rows are done", f"{done:,}{of_total}")
    progress, total = Progress("writing", None, "rows"), None
    with ExitStack() as stack, closing(written):
        for count, receipt in enumerate(written):
            if not count:  # until now, the reading may have had a bar
                stack.enter_context(progress)
            if total is None and plan.is_read:
                progress.set_total(total := sum(plan.sizes))
            plan.tally.add(receipt)
            done += receipt.summary.rows
            progress.update(done)


def _runs_here(plan: RunPlan, cluster: Cluster, options: Options) -> bool:
    """A small input skips Ray, but not when resumed: only Ray can isolate a row that crashes."""
    elsewhere = cluster.joined or options.resources.gpus
    return plan.manifest is None and plan.feed.has_at_most(MIN_ROWS) and not elsewhere


def _reserve(
    shared: list[Location], cluster: Cluster, options: Options, weights: int = 0
) -> tuple[Reservation, int]:
    """The workers to start with, and the maximum number that the pool may grow to."""
    least, most = options.resources.min_workers, options.resources.max_workers
    initial = cluster.reservation(least, options.resources.gpus)
    cluster.require_shared(*shared)
    if weights and least is None and not (initial.gpus or cluster.joined):
        from raygen.cluster.memory import within_memory

        initial = within_memory(initial, weights)
        most = min(most or initial.workers, initial.workers)
    if least is None and most is not None:
        initial = replace(initial, workers=1 if cluster.joined else min(initial.workers, most))
    return initial, most or initial.workers


@contextmanager
def _saying_how_to_continue(output: Location) -> Iterator[None]:
    advice = "Finished parts are kept: run the same command again to continue"
    try:
        yield
    except KeyboardInterrupt:
        log.warning("interrupted. %s", advice)
        raise
    except OSError as error:
        raise Failed(f"cannot finish {output}: {error}. {advice}") from error
