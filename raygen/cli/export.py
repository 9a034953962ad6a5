"""`raygen export`."""

import csv
from typing import Annotated, get_args

from typer import Argument, Option

from raygen.cli.app import app
from raygen.cli.folders import Status
from raygen.errors import Refused, suggest


@app.command()
def export(
    output: Annotated[str, Argument(metavar="OUTPUT", help="A finished output folder.")],
    file: Annotated[
        str, Argument(metavar="FILE", help="A .csv, .tsv, .xlsx, .jsonl or .conll file.")
    ],
    into: Annotated[
        str | None,
        Option(metavar="NAME", help="Give back the input, with each ok text in this column."),
    ] = None,
    status: Annotated[
        list[str] | None, Option(metavar="A,B", help="Only the rows with one of these statuses.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Only these columns, in this order.")
    ] = None,
    verbatim: Annotated[
        bool, Option("--verbatim", help="In CSV, put no apostrophe before a cell such as =1+1.")
    ] = False,
) -> None:
    """Write an output folder as one file, in the input's order.

    \b
    Example:
      raygen export texts/ upload.csv --into "Body (HTML)"
      raygen export texts/ review.xlsx --status unfaithful --columns Title,generated_text,detail
    """
    statuses = _split(status)
    for name in statuses:
        if name not in get_args(Status):
            raise Refused(f"--status: there is no {name!r}; {suggest(name, get_args(Status))}")
    from raygen.pipeline.export import export

    print(
        export(
            output, file, statuses=statuses, columns=_split(columns), into=into, verbatim=verbatim
        )
    )


def _split(lists: list[str] | None) -> list[str]:
    """As in CSV, a name that has a comma goes in double quotes."""
    return [
        name.strip() for names in csv.reader(lists or (), skipinitialspace=True) for name in names
    ]
