"""`raygen generate` and `raygen check`."""

from typing import Annotated

from typer import Argument, Option

from raygen.cli.app import app
from raygen.cli.options import Address, Delimiter, Encoding, Overwrite, WaitTimeout
from raygen.config import GenerateResources, Method, Precision
from raygen.config.resources import WAIT_TIMEOUT
from raygen.errors import Refused

_TABLE = "A CSV, TSV, JSON Lines or Parquet file, folder, glob or URI."
_MAX_FAILED = "Exit with status 3 if a larger share of the rows is `error` or `unfaithful`."

SystemName = Annotated[
    str | None, Option("--system", metavar="NAME", help="A system other than the model's default.")
]
RetryErrors = Annotated[bool, Option("--retry-errors", help="Try the output's `error` rows again.")]
Reuse = Annotated[
    str | None,
    Option(metavar="FOLDER", help="Keep this earlier output's results for rows that are the same."),
]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Take only the first N rows.")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check everything, show a few rows and estimate the time.")
]
Workers = Annotated[
    int | None,
    Option(min=1, metavar="N", help="By default one a CPU or GPU, and 2 on a joined cluster."),
]
Gpus = Annotated[
    float | None, Option(min=0, metavar="X", help="GPUs for each worker, such as 0.25, 1 or 0.")
]


@app.command()
def generate(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model folder, or hf:NAME for a pretrained model.")
    ],
    input: Annotated[str, Argument(metavar="INPUT", help=_TABLE)],
    output: Annotated[str, Argument(metavar="OUTPUT", help="A folder for the Parquet parts.")],
    system: SystemName = None,
    method: Annotated[Method | None, Option(help="How to choose each text.")] = None,
    beam_size: Annotated[int | None, Option(metavar="N", help="The width of the search.")] = None,
    lambda_: Annotated[
        float | None, Option("--lambda", metavar="X", help="The listener's weight, from 0 to 1.")
    ] = None,
    alpha: Annotated[float | None, Option(metavar="X", help="The distractor's weight.")] = None,
    length_penalty: Annotated[
        float | None, Option(metavar="X", help="Above 0 favours longer texts.")
    ] = None,
    distractor: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="masked, empty, mask:ATTRIBUTE or column:NAME; for hf:, previous too.",
        ),
    ] = None,
    n_best: Annotated[
        int | None, Option(metavar="N", help="Keep the N best texts in `candidates`.")
    ] = None,
    samples: Annotated[
        int | None, Option(metavar="N", help="Keep N different checked texts in `candidates`.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="S", help="The seed of --samples.")] = None,
    max_new_tokens: Annotated[
        int | None, Option(metavar="N", help="The longest text, in tokens.")
    ] = None,
    verify: Annotated[
        bool | None,
        Option("--verify/--no-verify", help="Try harder on rows that fail the fact check."),
    ] = None,
    consensus: Annotated[
        int | None,
        Option(metavar="N", help="Prefer the text most like N drawn ones. 0 halves the cost."),
    ] = None,
    word_bonus: Annotated[
        float | None, Option(metavar="X", help="For entities: above 0, more words between them.")
    ] = None,
    sentences: Annotated[
        int | None, Option(metavar="N", help="For summaries: extract this many.")
    ] = None,
    prompt: Annotated[
        str | None,
        Option(metavar="TEMPLATE", help='For hf: models, such as "summarize: {article}".'),
    ] = None,
    reverse_prompt: Annotated[
        str | None, Option(metavar="TEMPLATE", help="For hf: models, asks for the input of {text}.")
    ] = None,
    listener: Annotated[
        str | None, Option(metavar="hf:NAME", help="For hf: models, one trained in reverse.")
    ] = None,
    ignore_setting: Annotated[
        list[str] | None, Option(metavar="NAME", help="A generation setting to go without.")
    ] = None,
    precision: Annotated[
        Precision | None, Option(help="Quicker and less exact: int8 on CPUs, bf16 on GPUs.")
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="MODULE:NAME", help="A class of yours that the model may use."),
    ] = None,
    max_failed: Annotated[float, Option(min=0, max=1, metavar="FRACTION", help=_MAX_FAILED)] = 0.01,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Decode every row, even those alike to the model.")
    ] = False,
    overwrite: Overwrite = False,
    retry_errors: RetryErrors = False,
    reuse: Reuse = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    workers: Workers = None,
    gpus: Gpus = None,
    address: Address = None,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> None:
    """Write a text for every row of INPUT.

    If the run is stopped, the same command finishes what is left. Settings that are not given are
    those that the model was tuned to.

    \b
    Example:
      raygen generate runs/shop/model products.csv texts/ --dry-run
      raygen generate runs/shop/model products.csv texts/
      raygen generate hf:facebook/bart-large-cnn articles.csv out/ --method distractor
    """
    from raygen.hardware import keep_freed_memory
    from raygen.pipeline import bulk

    keep_freed_memory()  # a small input is written in this process
    decode = {
        "beam_size": beam_size,
        "lambda": lambda_,
        "alpha": alpha,
        "length_penalty": length_penalty,
        "distractor": distractor,
        "n_best": n_best,
        "samples": samples,
        "seed": seed,
        "max_new_tokens": max_new_tokens,
        "verify": verify,
        "word_bonus": word_bonus,
        "consensus": consensus,
        "sentences": sentences,
        "prompt": prompt,
        "reverse_prompt": reverse_prompt,
        "listener": listener,
        "ignore_settings": ignore_setting or None,
        "precision": precision,
    }
    given = {key: value for key, value in decode.items() if value is not None}
    spec = bulk.open_system(
        model, system=system, method=method, decode=given, classes=classes or ()
    )
    options = bulk.Options(
        resources=_resources(workers, gpus),
        read=bulk.ReadOptions(encoding, delimiter),
        max_failed=max_failed,
        overwrite=overwrite,
        afresh=overwrite,
        retry_errors=retry_errors,
        reuse=reuse,
        limit=limit,
        cache=not no_cache,
    )
    if dry_run:
        print(*bulk.dry_run(spec, input, output, options), sep="\n")
        return
    with bulk.Cluster(address, wait_timeout) as cluster:
        print(bulk.generate(spec, input, output, cluster=cluster, options=options))


@app.command()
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
    attributes: Annotated[
        str | None,
        Option(metavar="A,B", help="For nli, the facts to state. Other columns support claims."),
    ] = None,
    system: SystemName = None,
    max_failed: Annotated[
        float | None, Option(min=0, max=1, metavar="FRACTION", help=_MAX_FAILED)
    ] = None,
    overwrite: Overwrite = False,
    retry_errors: RetryErrors = False,
    reuse: Reuse = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    workers: Workers = None,
    gpus: Gpus = None,
    address: Address = None,
    wait_timeout: WaitTimeout = WAIT_TIMEOUT,
) -> None:
    """Check that texts written elsewhere state their rows' facts, and claim nothing else.

    Without OUTPUT, prints the rows at fault and keeps nothing.

    \b
    Example:
      raygen check runs/shop/model products.csv --text-column description
      raygen check nli products.csv verdicts/ --text-column description --attributes colour,size
    """
    from raygen.pipeline import bulk

    names = None if attributes is None else [name.strip() for name in attributes.split(",")]
    spec = bulk.open_system(model, system=system, check_column=text_column, attributes=names)
    options = bulk.Options(
        resources=_resources(workers, gpus),
        read=bulk.ReadOptions(encoding, delimiter),
        max_failed=max_failed,
        overwrite=overwrite,
        afresh=overwrite,
        retry_errors=retry_errors,
        reuse=reuse,
        limit=limit,
    )
    if dry_run:
        print(*bulk.dry_run(spec, file, output, options), sep="\n")
        return
    with bulk.Cluster(address, wait_timeout) as cluster:
        if output is not None:
            print(bulk.generate(spec, file, output, cluster=cluster, options=options))
        elif cluster.joined:
            raise Refused("on a cluster, give OUTPUT: a folder that its workers can write to")
        else:
            print(bulk.check(spec, file, print, cluster=cluster, options=options))


def _resources(workers: int | None, gpus: float | None) -> GenerateResources:
    return GenerateResources.parse({"min_workers": workers, "max_workers": workers, "gpus": gpus})
