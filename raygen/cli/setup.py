"""The commands that come before a first run: `raygen init` and `raygen datasets`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from raygen.cli.app import app
from raygen.cli.options import Delimiter, Encoding

datasets_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(datasets_app, name="datasets", help="Download the shipped jobs' data.")


@app.command()
def init(
    train: Annotated[str, Argument(metavar="TRAIN.csv", help="A table, with or without texts.")],
    output: Annotated[Path, Option(metavar="FILE", help="The job file.")] = Path("job.yaml"),
    target: Annotated[
        str | None, Option("--target", "--text-column", metavar="NAME", help="The column of texts.")
    ] = None,
    teacher: Annotated[
        str | None,
        Option(metavar="MODEL", help="openai:NAME or hf:NAME, to write the training texts."),
    ] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The server of an openai: teacher.")
    ] = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
) -> None:
    """Write a commented job file for a table.

    Example: raygen init products.csv --target description
    """
    from raygen.pipeline.starter import ReadOptions, write_job

    print(write_job(train, output, target, ReadOptions(encoding, delimiter), teacher, base_url))


@datasets_app.command()
def get(
    name: Annotated[str, Argument(metavar="NAME", help="e2e, viggo or entities.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to put its files.")],
    mirror: Annotated[
        str | None, Option(metavar="URL", help="Download the same files from this folder instead.")
    ] = None,
) -> None:
    """Download a data set from its makers, check it, and print its terms.

    Example: raygen datasets get e2e jobs/data/e2e
    """
    from raygen.pipeline import datasets

    wanted = datasets.find(name)
    print(wanted.terms, flush=True)
    print(f"{len(datasets.download(wanted, folder, mirror))} files are in {folder}, and checked")
