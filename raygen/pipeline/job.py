"""Run a job: train, tune, compare the systems on the test split, and write a corpus."""

from dataclasses import dataclass, field
from typing import Any

from raygen.cluster.connection.session import Cluster
from raygen.config import Generate, Job
from raygen.errors import Refused, suggest
from raygen.pipeline import bulk
from raygen.pipeline.compare import compare
from raygen.pipeline.datasets import require_present
from raygen.pipeline.evaluate import Evaluation
from raygen.pipeline.model import ModelBuilder
from raygen.pipeline.report import report
from raygen.pipeline.run_files import write_run_files
from raygen.pipeline.seeds import build_seeds, job_of_seed, mean_evaluation
from raygen.storage.location import Location
from raygen.storage.output_folder import OutputFolder
from raygen.storage.tables import ReadOptions, TableSource
from raygen.storage.tables.files import find_files
from raygen.tasks.records.grounding.support import Support
from raygen.tasks.systems import open_system
from raygen.tasks.writer import WriterSpec

__all__ = ["Cluster", "Result", "build", "run"]


@dataclass
class Result:
    model: Location | None = None
    generated: dict[str, Location] = field(default_factory=dict)  # by system
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    report: Location | None = None
    support: Support | None = None  # how far the rows support their training texts
    corpus: bulk.Summary | None = None


def run(job: Job, cluster: Cluster, *, overwrite: bool = False) -> Result:
    """Whatever an earlier run finished, with the same data and settings, is not done again."""
    result = Result()
    if job.data and job.output:
        _check_later_stages(job)
        result = (_run_seeds if job.seeds else _run_once)(job, cluster, overwrite)
    if corpus := job.generate:
        source = corpus.model or (result.model.uri if result.model else "")
        options = bulk.Options(
            resources=job.resources.generate,
            read=ReadOptions(corpus.encoding, corpus.delimiter),
            max_failed=corpus.max_failed,
            overwrite=overwrite,
            retry_errors=corpus.retry_errors,
            reuse=corpus.reuse,
            limit=corpus.limit,
        )
        spec = _open(source, corpus, job)
        options = bulk.with_found_shape(spec, corpus.input, options)
        result.corpus = bulk.generate(
            spec, corpus.input, corpus.output, cluster=cluster, options=options
        )
    return result


def build(job: Job, cluster: Cluster, *, tune: bool, overwrite: bool = False) -> Location:
    """Train, and perhaps tune, and return the model folder."""
    if job.seeds and job.output:
        build_seeds(job, cluster, tune=tune, overwrite=overwrite)
        return Location.of(job.output) / "model"
    builder = ModelBuilder(job, cluster, overwrite=overwrite)
    return (builder.tune() if tune else builder.train()).location


def _run_once(job: Job, cluster: Cluster, overwrite: bool) -> Result:
    assert job.data
    builder = ModelBuilder(job, cluster, overwrite=overwrite)
    if not builder.finished():
        _check_cluster(job, cluster)
    model = builder.tune().location
    generated, evaluations = compare(job, job.data, builder, cluster)
    write_run_files(job, builder, generated, evaluations)
    return Result(model, generated, evaluations, report(model.parent.uri), builder.support())


def _run_seeds(job: Job, cluster: Cluster, overwrite: bool) -> Result:
    """The run's own folder has the mean scores, and the model of the best seed."""
    assert job.seeds
    _check_cluster(job, cluster)
    output = Location.of(job.output or "")
    best = build_seeds(job, cluster, tune=True, overwrite=overwrite)
    results = {seed: _run_once(job_of_seed(job, seed), cluster, overwrite) for seed in job.seeds}
    evaluations = {
        name: mean_evaluation({seed: own.evaluations[name] for seed, own in results.items()}, best)
        for name in results[best].evaluations
    }
    generated = results[best].generated
    builder = ModelBuilder(job_of_seed(job, best), cluster)
    write_run_files(job, builder, generated, evaluations)
    return Result(output / "model", generated, evaluations, report(output.uri), builder.support())


def _open(model: str, corpus: Generate, job: Job) -> WriterSpec:
    choice: dict[str, Any] = {"system": corpus.system, "method": corpus.method}
    choice["attributes"] = corpus.attributes
    spec = open_system(model, **choice, decode=corpus.decode.given(), classes=job.classes)
    return bulk.keeping(spec, model, corpus.keep_column, job.classes)


def _check_later_stages(job: Job) -> None:
    """Find a mistyped path now, and not after paying a teacher or an hour of training."""
    assert job.data
    require_present(job.data)
    if job.data.test:
        TableSource.open(
            job.data.test, ReadOptions(job.data.encoding, job.data.delimiter, (job.data.target,))
        )
    if corpus := job.generate:
        find_files(Location.of(corpus.input))
        OutputFolder(Location.of(corpus.output)).foreign_entries()
        if corpus.model:
            _open(corpus.model, corpus, job)
        elif corpus.system and corpus.system not in (names := [each.name for each in job.systems]):
            known = suggest(corpus.system, names)
            raise Refused(f"generate.system: the job has no system {corpus.system!r}; {known}")


def _check_cluster(job: Job, cluster: Cluster) -> None:
    """Refuse now any request for workers that the cluster can never meet."""
    train, tune, generate = job.resources.train, job.resources.tune, job.resources.generate
    cluster.reservation(train.workers, train.gpus)
    cluster.reservation(tune.workers, tune.gpus)
    cluster.reservation(generate.min_workers, generate.gpus)
    outputs = filter(None, [job.output, job.generate.output if job.generate else None])
    cluster.require_shared(*map(Location.of, outputs))
