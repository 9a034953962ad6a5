"""The commands that take a job file, and the demo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from raygen.cli.app import app
from raygen.cli.options import Address, JobFile, Overrides, Overwrite, WaitTimeout
from raygen.config.resources import WAIT_TIMEOUT

if TYPE_CHECKING:
    from raygen.config import Job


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


@app.command()
def run(
    job_file: JobFile,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    address: Address = None,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> None:
    """Train, tune, generate and score. Finished steps are skipped.

    Example: raygen run job.yaml --set speaker.epochs=10
    """
    job = _load(job_file, overrides)
    from raygen.cli import tables
    from raygen.pipeline.job import Cluster, run

    with Cluster(address, wait_timeout) as cluster:
        result = run(job, cluster, overwrite=overwrite)
    tables.print_result(result)


@app.command()
def train(
    job_file: JobFile,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    address: Address = None,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> None:
    """Train the job's models and write its model folder.

    Example: raygen train job.yaml --set resources.train.workers=4
    """
    job = _load(job_file, overrides)
    from raygen.pipeline.job import Cluster, ModelBuilder

    with Cluster(address, wait_timeout) as cluster:
        model = ModelBuilder(job, cluster, overwrite=overwrite).train()
    print(f"model: {model.location}")


@app.command()
def tune(
    job_file: JobFile,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    address: Address = None,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> None:
    """Search each system's settings on the development set, training first if need be.

    Example: raygen tune job.yaml --set 'tune.space={lambda: [0.2, 0.8], beam_size: [5, 10]}'
    """
    job = _load(job_file, overrides)
    from raygen.pipeline.job import Cluster, ModelBuilder

    with Cluster(address, wait_timeout) as cluster:
        model = ModelBuilder(job, cluster, overwrite=overwrite).tune()
    print(f"model: {model.location}")


@app.command()
def audit(
    job_file: JobFile,
    overrides: Overrides = None,
    address: Address = None,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> None:
    """Show what the training texts omit, contradict or add, and how many faults the check finds.

    Example: raygen audit job.yaml
    """
    job = _load(job_file, overrides)
    from raygen.cli import tables
    from raygen.pipeline.audit import audit
    from raygen.pipeline.job import Cluster

    with Cluster(address, wait_timeout) as cluster:
        findings = audit(job, cluster)
    tables.print_audit(findings)


def _load(job_file: Path, overrides: list[str] | None) -> "Job":
    """Called before `pipeline` is imported, so that a mistake in the file is refused at once."""
    from raygen.config import load_job

    return load_job(job_file, overrides or ())
