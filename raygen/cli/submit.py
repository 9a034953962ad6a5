"""`raygen submit` and `raygen jobs`."""

from typing import Annotated

import typer
from typer import Argument, Option

from raygen.cli.app import app
from raygen.cli.options import Overwrite, WaitTimeout, job_of
from raygen.cli.signatures import with_options
from raygen.config import Job
from raygen.config.resources import WAIT_TIMEOUT

Url = Annotated[
    str, Option(envvar="RAY_ADDRESS", metavar="URL", help="The URL of the cluster's dashboard.")
]
JobId = Annotated[str, Argument(metavar="ID", help="As `submit` printed it, or its --id.")]

jobs_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(jobs_app, name="jobs", help="List, inspect and stop submitted jobs.")


@app.command()
@with_options("job", job_of)
def submit(
    job: Job,
    address: Url,
    key: Annotated[
        str | None,
        Option(
            "--id", metavar="KEY", help="Rejoin the job with this id, or resume it if it failed."
        ),
    ] = None,
    wait: Annotated[bool, Option(help="Follow the job to its end, or print its id.")] = True,
    overwrite: Overwrite = False,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> None:
    """Run a job on a Ray cluster, and exit with its status.

    Example: raygen submit job.yaml --address http://127.0.0.1:8265
    """
    from raygen.cluster.submission.submit import submit

    job_id = submit(
        job, address, key=key, wait=wait, overwrite=overwrite, wait_timeout=wait_timeout
    )
    if not wait:
        print(job_id)


@jobs_app.command("list")
def list_jobs(address: Url) -> None:
    """Print each job's id, status, start and exit status, oldest first.

    Example: raygen jobs list --address http://127.0.0.1:8265
    """
    from raygen.cluster.submission.jobs import open_jobs

    with open_jobs(address) as jobs:
        for job in jobs.all():
            print(job)


@jobs_app.command()
def status(job_id: JobId, address: Url) -> None:
    """Print one job's line of `list`.

    Example: raygen jobs status nightly --address http://127.0.0.1:8265
    """
    from raygen.cluster.submission.jobs import open_jobs

    with open_jobs(address) as jobs:
        print(jobs.status(jobs.find(job_id)))


@jobs_app.command()
def logs(
    job_id: JobId,
    address: Url,
    follow: Annotated[
        bool, Option("--follow", help="Keep printing until the job ends, and exit with its status.")
    ] = False,
) -> None:
    """Print a job's log.

    Example: raygen jobs logs nightly --follow --address http://127.0.0.1:8265
    """
    from raygen.cluster.submission.jobs import open_jobs

    with open_jobs(address) as jobs:
        if follow:
            jobs.follow(jobs.find(job_id))
        else:
            print(jobs.logs(jobs.find(job_id)), end="")


@jobs_app.command()
def stop(job_id: JobId, address: Url) -> None:
    """Stop a job. Submitting it again resumes it.

    Example: raygen jobs stop nightly --address http://127.0.0.1:8265
    """
    from raygen.cluster.submission.jobs import open_jobs

    with open_jobs(address) as jobs:
        print(jobs.stop(jobs.find(job_id)))
