"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from raygen.config import Job, load_job
from raygen.config.resources import WAIT_TIMEOUT

if TYPE_CHECKING:
    from raygen.pipeline.job import Cluster

Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace results made with other data or settings.")
]
WaitTimeout = Annotated[
    float, Option(min=0, metavar="SECONDS", help="How long to wait for a cluster's resources.")
]
Encoding = Annotated[str, Option(help="The text encoding of the input.")]
Delimiter = Annotated[str | None, Option(help="The field separator of a CSV input.")]


def job_of(
    job_file: Annotated[Path, Argument(metavar="JOB.yaml", help="The job file.")],
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key of the job file.")
    ] = None,
) -> Job:
    return load_job(job_file, overrides or ())


def cluster_of(
    address: Annotated[
        str | None, Option(envvar="RAY_ADDRESS", help="Join this Ray cluster, and start none.")
    ] = None,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> "Cluster":
    from raygen.cluster.connection.session import Cluster

    return Cluster(address, wait_timeout)
