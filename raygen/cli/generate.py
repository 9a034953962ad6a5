"""`raygen generate` and `raygen check`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from raygen.cli.app import app
from raygen.cli.options import Delimiter, Encoding, Overwrite, cluster_of
from raygen.cli.signatures import with_options, with_settings
from raygen.config import GenerateResources
from raygen.errors import Refused
from raygen.methods import METHODS

if TYPE_CHECKING:
    from raygen.pipeline.bulk import Cluster, Options

_TABLE = "A CSV, TSV, Excel, JSON or Parquet file, folder, glob or URI. A sheet: FILE.xlsx#NAME."
_MAX_FAILED = "Exit with status 3 if a larger share of the rows is `error` or `unfaithful`."

SystemName = Annotated[
    str | None, Option("--system", metavar="NAME", help="A system other than the model's default.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check everything, show a few rows and estimate the time.")
]


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",")]


def _bulk_options(
    overwrite: Overwrite = False,
    retry_errors: Annotated[
        bool, Option("--retry-errors", help="Try the output's `error` rows again.")
    ] = False,
    reuse: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Keep this earlier output's results for unchanged rows."),
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Take only the first N rows.")
    ] = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    workers: Annotated[
        int | None,
        Option(min=1, metavar="N", help="By default one a CPU or GPU, and 2 on a joined cluster."),
    ] = None,
    gpus: Annotated[
        float | None, Option(min=0, metavar="X", help="GPUs for each worker, such as 0.25, 1 or 0.")
    ] = None,
) -> "Options":
    from raygen.pipeline import bulk

    return bulk.Options(
        resources=GenerateResources.parse(
            {"min_workers": workers, "max_workers": workers, "gpus": gpus}
        ),
        read=bulk.ReadOptions(encoding, delimiter),
        overwrite=overwrite,
        afresh=overwrite,
        retry_errors=retry_errors,
        reuse=reuse,
        limit=limit,
    )


@app.command()
@with_options("options", _bulk_options)
@with_options("cluster", cluster_of)
@with_settings("decode")
def generate(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model folder, hf:NAME, or openai:NAME on a server.")
    ],
    input: Annotated[str, Argument(metavar="INPUT", help=_TABLE)],
    output: Annotated[str, Argument(metavar="OUTPUT", help="A folder for the Parquet parts.")],
    *,
    system: SystemName = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help=f"How to choose each text: {', '.join(METHODS)}.")
    ] = None,
    attributes: Annotated[
        str | None, Option(metavar="A,B", help="For a language model, the facts to state.")
    ] = None,
    decode: dict[str, Any],
    keep_column: Annotated[
        str | None,
        Option(metavar="NAME", help="Keep and check the texts in this column; write the rest."),
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="MODULE:NAME", help="A class of yours that the model may use."),
    ] = None,
    max_failed: Annotated[float, Option(min=0, max=1, metavar="FRACTION", help=_MAX_FAILED)] = 0.01,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Decode every row, even those alike to the model.")
    ] = False,
    dry_run: DryRun = False,
    options: "Options",
    cluster: "Cluster",
) -> None:
    """Write a text for every row of INPUT.

    If the run is stopped, the same command finishes what is left. Settings that are not given are
    those that the model was tuned to.

    \b
    Example:
      raygen generate runs/shop/model products.csv texts/ --dry-run
      raygen generate runs/shop/model products.csv texts/
      raygen generate hf:facebook/bart-large-cnn articles.csv out/ --method distractor
      raygen generate openai:NAME products.csv texts/ --base-url http://localhost:8000/v1
    """
    from raygen.hardware import keep_freed_memory
    from raygen.pipeline import bulk

    keep_freed_memory()  # a small input is written in this process
    spec = bulk.open_system(
        model,
        system=system,
        method=method,
        decode=decode,
        attributes=_names(attributes),
        classes=classes or (),
    )
    spec = bulk.keeping(spec, model, keep_column, classes or ())
    options = replace(options, max_failed=max_failed, cache=not no_cache)
    if dry_run:
        print(*bulk.dry_run(spec, input, output, options), sep="\n")
        return
    with cluster:
        print(bulk.generate(spec, input, output, cluster=cluster, options=options))


@app.command()
@with_options("options", _bulk_options)
@with_options("cluster", cluster_of)
def check(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A model folder; or nli, which needs no training. nli:NAME picks its model.",
        ),
    ],
    file: Annotated[str, Argument(metavar="FILE", help=_TABLE)],
    text_column: Annotated[str, Option(metavar="NAME", help="The column of texts to check.")],
    output: Annotated[
        str | None, Argument(metavar="[OUTPUT]", help="A folder for the verdicts, as Parquet.")
    ] = None,
    *,
    attributes: Annotated[
        str | None,
        Option(metavar="A,B", help="For nli, the facts to state. Other columns support claims."),
    ] = None,
    system: SystemName = None,
    max_failed: Annotated[
        float | None, Option(min=0, max=1, metavar="FRACTION", help=_MAX_FAILED)
    ] = None,
    dry_run: DryRun = False,
    options: "Options",
    cluster: "Cluster",
) -> None:
    """Check that texts written elsewhere state their rows' facts, and claim nothing else.

    Without OUTPUT, prints the rows at fault and keeps nothing.

    \b
    Example:
      raygen check runs/shop/model products.csv --text-column description
      raygen check nli products.csv verdicts/ --text-column description --attributes colour,size
    """
    from raygen.pipeline import bulk

    names = _names(attributes)
    spec = bulk.open_system(model, system=system, check_column=text_column, attributes=names)
    options = replace(options, max_failed=max_failed)
    if dry_run:
        print(*bulk.dry_run(spec, file, output, options), sep="\n")
        return
    with cluster:
        if output is not None:
            print(bulk.generate(spec, file, output, cluster=cluster, options=options))
        elif cluster.joined:
            raise Refused("on a cluster, give OUTPUT: a folder that its workers can write to")
        else:
            print(bulk.check(spec, file, print, cluster=cluster, options=options))
