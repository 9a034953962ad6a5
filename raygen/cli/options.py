"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

JobFile = Annotated[Path, Argument(metavar="JOB.yaml", help="The job file.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key of the job file.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace results made with other data or settings.")
]
Address = Annotated[
    str | None, Option(envvar="RAY_ADDRESS", help="Join this Ray cluster instead of starting one.")
]
WaitTimeout = Annotated[
    float, Option(min=0, metavar="SECONDS", help="How long to wait for a cluster's resources.")
]
Encoding = Annotated[str, Option(help="The text encoding of the input.")]
Delimiter = Annotated[str | None, Option(help="The field separator of a CSV input.")]
