"""The commands that take a job file, and the demo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from raygen.cli.app import app
from raygen.cli.options import Overwrite, cluster_of, job_of
from raygen.cli.signatures import Command, with_options
from raygen.config import Job

if TYPE_CHECKING:
    from raygen.pipeline.job import Cluster


def _job_command(command: Command) -> Command:
    """The job is loaded first, so that a mistake in it is refused before the slow imports."""
    return app.command()(with_options("job", job_of)(with_options("cluster", cluster_of)(command)))


@app.command()
def demo(
    output: Annotated[Path, Option(metavar="DIR", help="Where to work.")] = Path("raygen-demo"),
) -> None:
    """Train, tune, generate and score on a small synthetic catalogue.

    Example: raygen demo --output /tmp/demo
    """
    from raygen.cli import tables
    from raygen.pipeline.demo import demo
    from raygen.pipeline.job import Cluster

    with Cluster() as cluster:
        shown = demo(output, cluster)
    tables.print_demo(shown)


@_job_command
def run(job: Job, cluster: "Cluster", overwrite: Overwrite = False) -> None:
    """Train, tune, generate and score. Finished steps are skipped.

    Example: raygen run job.yaml --set speaker.epochs=10
    """
    from raygen.cli import tables
    from raygen.pipeline.job import run

    with cluster:
        result = run(job, cluster, overwrite=overwrite)
    tables.print_result(result)


@_job_command
def train(job: Job, cluster: "Cluster", overwrite: Overwrite = False) -> None:
    """Train the job's models and write its model folder.

    Example: raygen train job.yaml --set resources.train.workers=4
    """
    from raygen.pipeline.job import build

    with cluster:
        model = build(job, cluster, tune=False, overwrite=overwrite)
    print(f"model: {model}")


@_job_command
def tune(job: Job, cluster: "Cluster", overwrite: Overwrite = False) -> None:
    """Search each system's settings and distil the student, training first if need be.

    Example: raygen tune job.yaml --set 'tune.space={lambda: [0.2, 0.8], beam_size: [5, 10]}'
    """
    from raygen.pipeline.job import build

    with cluster:
        model = build(job, cluster, tune=True, overwrite=overwrite)
    print(f"model: {model}")


@_job_command
def audit(job: Job, cluster: "Cluster") -> None:
    """Show what the training texts omit, contradict or add, and how many faults the check finds.

    Example: raygen audit job.yaml
    """
    from raygen.cli import tables
    from raygen.pipeline.audit import audit

    with cluster:
        findings = audit(job, cluster)
    tables.print_audit(findings)
