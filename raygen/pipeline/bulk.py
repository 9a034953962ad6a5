"""Write exactly one output row for every row of an input, even if processes die during the run."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from raygen.cluster.connection.session import Cluster, Reservation
from raygen.errors import Failed
from raygen.generation.attempts import Site
from raygen.generation.feed import Feed
from raygen.generation.keeping import KeepingSpec
from raygen.generation.plan import Options, RunPlan
from raygen.generation.preview import preview
from raygen.generation.shards import MIN_ROWS
from raygen.generation.summary import Fault, Summary, read_faults
from raygen.generation.worker import Assignment, Worker
from raygen.progress import Progress, printable
from raygen.storage.lease import Lease
from raygen.storage.location import Location
from raygen.storage.model_folder import trained_shape
from raygen.storage.output_folder import OutputFolder
from raygen.storage.tables import ReadOptions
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


def keeping(spec: WriterSpec, model: str, column: str | None, classes: Sequence[str]) -> WriterSpec:
    """`spec`, changed to keep and check the text of any row that has one in `column`."""
    if column is None:
        return spec
    checker = "nli" if model.startswith("hf:") else model  # only a trained model has its own check
    return KeepingSpec(spec, open_system(checker, check_column=column, classes=classes), column)


def generate(
    spec: WriterSpec, input: str, output: str, *, cluster: Cluster, options: Options = _DEFAULTS
) -> Summary:
    """Write what `output` still lacks. Raises `TooManyBadRows` above `options.max_failed`."""
    with _saying_how_to_continue(Location.of(output)):
        summary, succeeded = _write(spec, input, output, cluster, options)
    for fault in summary.examples:
        log.warning("%s", fault)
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
            _write_pending(plan, lease, cluster, options)
            feed.require_unchanged()
        summary = plan.summary()
        if not folder.succeeded:
            lease.confirm()
            folder.finish(summary.model_dump(), success=summary.within(options.max_failed))
        return summary, folder.succeeded


def _write_pending(plan: RunPlan, lease: Lease, cluster: Cluster, options: Options) -> None:
    # Workers are reserved first, so an impossible request is refused before anything is replaced.
    pool = None if _runs_here(plan, cluster, options) else _reserve(plan, cluster, options)
    plan.stage()
    staged = plan.folder.staged(plan.origin)
    assignment = Assignment(plan.spec, plan.feed.layout, staged, plan.folder, lease, options.cache)
    if pool is None:
        worker = Worker(assignment, Site())
        for index in plan.pending:
            worker.write(index)
        return

    from raygen.cluster.data.generation import write_shards  # importing Ray takes seconds

    total = sum(plan.sizes)
    done = total - sum(plan.sizes[index] for index in plan.pending)
    if done:
        log.info("continuing: %s of %s rows are done", f"{done:,}", f"{total:,}")
    with (
        Progress("writing", total, "rows") as progress,
        closing(write_shards(assignment, plan.pending, cluster, *pool)) as written,
    ):
        progress.update(done)
        for index in written:
            done += plan.sizes[index]
            progress.update(done)


def _runs_here(plan: RunPlan, cluster: Cluster, options: Options) -> bool:
    """A small input skips Ray, but not when resumed: only Ray can isolate a row that crashes."""
    elsewhere = cluster.joined or options.resources.gpus
    return plan.manifest is None and plan.feed.has_at_most(MIN_ROWS) and not elsewhere


def _reserve(plan: RunPlan, cluster: Cluster, options: Options) -> tuple[Reservation, int]:
    """The workers to start with, and the maximum number that the pool may grow to."""
    least, most = options.resources.min_workers, options.resources.max_workers
    initial = cluster.reservation(least, options.resources.gpus)
    cluster.require_shared(*plan.spec.locations, plan.folder.location)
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
