"""The commands that read what a run wrote: `raygen show` and `raygen report`."""

from typing import Annotated, Literal

from typer import Argument, Option

from raygen.cli.app import app

Status = Literal["ok", "truncated", "unfaithful", "error", "continuation"]
Folder = Annotated[str, Argument(metavar="DIR", help="An output folder, or a run's folder.")]


@app.command()
def show(
    folder: Folder,
    rows: Annotated[int, Option(min=0, metavar="N", help="How many rows to print.")] = 5,
    status: Annotated[Status | None, Option(help="Only rows with this status.")] = None,
) -> None:
    """Print the counts by status, the causes of failed rows with their fixes, and some rows.

    Example: raygen show texts/ --status unfaithful
    """
    from raygen.pipeline.show import show

    print(*show(folder, rows, status), sep="\n", end="")


@app.command()
def report(folder: Folder) -> None:
    """Write the scores, plots and sample rows as one HTML page.

    Example: raygen report runs/shop
    """
    from raygen.pipeline.report import report

    print(f"report: {report(folder)}")
