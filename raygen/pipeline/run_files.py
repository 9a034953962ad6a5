"""The files that a run writes beside its model: scores, settings and the data of its report."""

from importlib.metadata import version
from typing import Any

from raygen import __version__
from raygen.config import Job
from raygen.pipeline.compare import baseline_of
from raygen.pipeline.evaluate import Evaluation
from raygen.pipeline.masking import masked_coverage
from raygen.pipeline.model import ModelBuilder
from raygen.report import COMPARISON, DETAILS, RUN
from raygen.storage.location import Location
from raygen.storage.model_folder import ModelFolder
from raygen.storage.output_folder import open_parquet
from raygen.tasks.steps import HISTORY_FILE, TRIALS_FILE, Tuning

_LIBRARIES = ("torch", "ray", "pyarrow", "sacrebleu", "optuna", "safetensors")


def write_run_files(
    job: Job,
    builder: ModelBuilder,
    generated: dict[str, Location],
    evaluations: dict[str, Evaluation],
) -> None:
    output, plan, finished = Location.of(job.output or ""), builder.plan, builder.executor.finished
    (output / "scores.json").write_json({name: each.scores for name, each in evaluations.items()})
    (output / COMPARISON).write_json({name: each.as_json() for name, each in evaluations.items()})
    (output / RUN).write_json(
        {
            "job": job.model_dump(mode="json"),
            "signatures": next((each.signatures for each in evaluations.values()), {}),
            "versions": {"raygen": __version__} | {name: version(name) for name in _LIBRARIES},
        }
    )
    support = builder.support()
    losses = {
        name: folder / HISTORY_FILE for name, s in plan.parts.items() if (folder := finished(s))
    }
    (output / DETAILS).write_json(
        {
            "systems": list(generated),
            "best_seed": builder.job.seed if job.seeds else None,
            "default": plan.default,
            "baseline": baseline_of(generated),
            "support": support and [str(each) for each in (support, *support.claims)],
            "losses": {name: file.read_json() for name, file in losses.items()},
            "searches": {
                name: _trials(step, folder)
                for name, step in plan.searches.items()
                if (folder := finished(step))
            },
            "masked": masked_coverage(
                ModelFolder.open(builder.location), generated, builder.location.parent / "_steps"
            ),
        }
    )


def _trials(step: Tuning, folder: Location) -> dict[str, Any]:
    rows = open_parquet(folder / TRIALS_FILE).read().to_pylist()
    scored = [row for row in rows if row["rank"] is not None]
    return {"keys": list(step.tune.space or ()), "metric": step.tune.metrics[0], "trials": scored}
