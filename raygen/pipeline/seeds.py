"""A job with `seeds`: each is a whole run in OUTPUT/seeds/N, and the best one's model is kept."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean, stdev

from raygen.cluster.connection.session import Cluster
from raygen.cluster.tuning.ranking import Goal, Row
from raygen.config import Job
from raygen.errors import Refused
from raygen.metrics.seeds import over_seeds
from raygen.pipeline.compare import compare
from raygen.pipeline.evaluate import Evaluation
from raygen.pipeline.evaluate.scores import Comparison
from raygen.pipeline.model import ModelBuilder
from raygen.storage.location import Location
from raygen.storage.model_folder import ModelFolder
from raygen.tasks.known import TASKS

log = logging.getLogger(__name__)


def job_of_seed(job: Job, seed: int) -> Job:
    output = Location.of(job.output or "") / "seeds" / str(seed)
    return job.model_copy(update={"seed": seed, "seeds": None, "output": output.uri})


def build_seeds(job: Job, cluster: Cluster, *, tune: bool, overwrite: bool) -> int:
    """Train, and perhaps tune, each seed. Returns the one whose model is put in OUTPUT/model."""
    assert job.seeds
    builders = {
        seed: ModelBuilder(job_of_seed(job, seed), cluster, overwrite=overwrite)
        for seed in job.seeds
    }
    location = Location.of(job.output or "") / "model"
    if not overwrite and not any(each.could_replace(location) for each in builders.values()):
        raise Refused(
            f"{location} holds a model that none of these seeds made; add --overwrite to replace "
            "it, or choose another output"
        )
    unfinished = [each.job for each in builders.values() if not each.finished(tuning=tune)]
    if unfinished:
        _build_side_by_side(unfinished, cluster, tune)
    for builder in builders.values():
        builder.train()  # this only writes the model folder, as every step is finished
    best = _best_seed(builders, cluster)
    model = ModelFolder.open(builders[best].location)
    ModelFolder.write(location, model.manifest, {n: model.weights(n) for n in model.manifest.parts})
    return best


def _build_side_by_side(jobs: Sequence[Job], cluster: Cluster, tune: bool) -> None:
    """The seeds share the job's workers, and so all together take no more than one would."""
    from raygen.cluster.tasks import run_as_tasks  # importing Ray takes seconds

    resources = jobs[0].resources
    stages = {"train": resources.train, "tune": resources.tune}
    workers = {n: cluster.reservation(own.workers, own.gpus).workers for n, own in stages.items()}
    at_once = min(len(jobs), *workers.values())
    shares = {n: own.updated({"workers": workers[n] // at_once}) for n, own in stages.items()}
    changes = {"resources": resources.model_copy(update=shares)}
    works = {f"seed {j.seed}": partial(_build, j.model_copy(update=changes), tune) for j in jobs}
    run_as_tasks(works, cluster, at_once)


def _build(job: Job, tune: bool, cluster: Cluster) -> None:
    builder = ModelBuilder(job, cluster, overwrite=True)  # the driver has looked
    builder.tune() if tune else builder.train()


def _best_seed(builders: Mapping[int, ModelBuilder], cluster: Cluster) -> int:
    """By the default system's texts for the development set, with tuning's objective and floors."""
    rows = [Row(seed, {}, _development_scores(own, cluster)) for seed, own in builders.items()]
    first, scored = next(iter(builders.values())), rows[0].scores
    search = first.plan.searches.get(first.plan.default)
    wanted, floors = (search.tune.metrics, search.tune.floors or {}) if search else ([], {})
    metrics = [name for name in wanted if name in scored] or [TASKS[first.job.task].objective]
    goal = Goal(metrics, {name: floor for name, floor in floors.items() if name in scored})
    best = goal.rank(rows)[0].trial
    shown = ", ".join(f"{row.scores[metrics[0]]:.2f} for seed {row.trial}" for row in rows)
    log.info("The model is seed %d's. On the development set, %s is %s", best, metrics[0], shown)
    return best


def _development_scores(builder: ModelBuilder, cluster: Cluster) -> dict[str, float]:
    job, default = builder.job, builder.plan.default
    assert job.data
    data = job.data.model_copy(update={"test": job.data.dev})
    folder = builder.location.parent / "_steps" / "development"
    found = compare(job, data, builder, cluster, only=default, into=folder)[1][default]
    unfaithful = found.counts["unfaithful"] / found.counts["inputs"]
    return found.scores | {"faithful": 100 * (1 - unfaithful)}


def mean_evaluation(by_seed: Mapping[int, Evaluation], best: int) -> Evaluation:
    """One system's means over the seeds. The counts are those of the seed whose model is kept."""
    each, baseline = list(by_seed.values()), None
    if compared := [own.baseline for own in each if own.baseline]:
        baseline = Comparison(
            _means([own.scores for own in compared]),
            {n: over_seeds([own.intervals[n] for own in compared]) for n in compared[0].intervals},
            f"{compared[0].signature}|seeds:{len(each)}",
        )
    names = each[0].scores if len(each) > 1 else ()
    return replace(
        by_seed[best],
        scores=_means([own.scores for own in each]),
        coverage=_means([own.coverage for own in each]),
        baseline=baseline,
        spread={name: stdev(own.scores[name] for own in each) for name in names},
        seeds={str(seed): own.as_json() for seed, own in by_seed.items()},
    )


def _means(scores: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: fmean(each[name] for each in scores) for name in scores[0]}
