"""`raygen evaluate`."""

import json
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from raygen.cli.app import app
from raygen.cli.options import Delimiter, Encoding

if TYPE_CHECKING:
    from raygen.pipeline.evaluate import Evaluation


class Protocol(StrEnum):
    e2e = "e2e"
    summary = "summary"
    entities = "entities"


@app.command()
def evaluate(
    generated: Annotated[
        str,
        Argument(
            metavar="GENERATED",
            help="An output folder, a table of inputs and outputs, or a file with one text a line.",
        ),
    ],
    references: Annotated[
        str, Option(metavar="FILE", help="A table of inputs and the texts to score against.")
    ],
    protocol: Annotated[
        Protocol,
        Option(
            help="e2e: BLEU, NIST, METEOR, ROUGE-L, CIDEr and coverage. "
            "summary: ROUGE-1, ROUGE-2, summary-level ROUGE-L and METEOR. "
            "entities: ROUGE and BLEU as in the InjType paper, and entities placed."
        ),
    ],
    baseline: Annotated[
        str | None,
        Option(metavar="GENERATED", help="Compare with these outputs, by a paired bootstrap."),
    ] = None,
    text_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that holds the reference texts.")
    ] = None,
    input_column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column that is part of the input. Repeat it for several."),
    ] = None,
    generated_column: Annotated[
        str | None, Option(metavar="NAME", help="The column of outputs in another program's table.")
    ] = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score texts against references grouped by input.

    Example: raygen evaluate texts/ --references test.csv --protocol e2e
    """
    from raygen.pipeline.evaluate import evaluate

    [result] = evaluate(
        [generated],
        references,
        protocol=protocol,
        baseline=baseline,
        text_column=text_column,
        input_columns=input_column or (),
        generated_column=generated_column,
        encoding=encoding,
        delimiter=delimiter,
    )
    if as_json:
        print(json.dumps({"protocol": protocol, **result.as_json()}, indent=2))
    else:
        print(*_lines(result), sep="\n")


def _lines(result: "Evaluation") -> Iterator[str]:
    from raygen.progress import printable

    yield ", ".join(f"{name}: {count}" for name, count in result.counts.items() if count) + "\n"
    width = max(map(len, result.scores)) + 1
    for name, score in result.scores.items():
        yield f"{name:{width}}{score:6.2f}  {result.signatures[name]}"
    if baseline := result.baseline:
        yield f"\nthe baseline's score, the difference and its 95% interval ({baseline.signature})"
        for name, gain in baseline.intervals.items():
            interval = f"[{gain.low:+.2f}, {gain.high:+.2f}]"
            yield f"{name:{width}}{baseline.scores[name]:6.2f}  {gain.difference:+6.2f}  {interval}"
    if result.coverage:
        yield "\ncoverage: how often an attribute's value is in the text, word for word"
    for attribute, share in result.coverage.items():
        yield f"{share:7.1%}  {printable(attribute)}"
