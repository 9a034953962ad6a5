"""From files to scores, coverage, counts and signatures."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from raygen.metrics import E2E_METRICS, Evaluator, Interval, bootstrap, coverage, unavailable
from raygen.pipeline.evaluate.outputs import Output, read_outputs
from raygen.pipeline.evaluate.references import References
from raygen.storage.tables import ReadOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    scores: dict[str, float]  # the baseline's
    intervals: dict[str, Interval]
    signature: str = bootstrap.SIGNATURE


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float]
    coverage: dict[str, float]
    counts: dict[str, int]
    signatures: dict[str, str]
    unavailable: dict[str, str]  # the metrics left out of `scores`, and why
    baseline: Comparison | None

    def as_json(self) -> dict[str, Any]:
        """With each metric as a key of its own."""
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return {**fields.pop("scores"), **fields}


def evaluate(
    systems: Sequence[str],
    references: str,
    *,
    baseline: str | None = None,
    text_column: str | None = None,
    input_columns: Sequence[str] = (),
    generated_column: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
) -> list[Evaluation]:
    """One evaluation for each path in `systems`: an output folder, a table or a text file.

    `text_column`, `input_columns` and `delimiter` describe the references. Columns that are not
    given are worked out. METEOR is slow to start, so score several systems in one call.
    """
    gold = References.read(references, text_column, input_columns, ReadOptions(encoding, delimiter))

    def read(path: str) -> list[Output]:
        inputs = gold.input_columns
        return gold.align(
            read_outputs(path, column=generated_column, inputs=inputs, encoding=encoding)
        )

    # Everything is read first, so that a refusal does not wait for any scoring.
    aligned = [read(path) for path in systems]
    rival = None if baseline is None else [output.text for output in read(baseline)]
    left_out = {name: reason for name in E2E_METRICS if (reason := unavailable(name))}
    for reason in left_out.values():
        log.warning("left out: %s", reason)

    def assess(outputs: list[Output]) -> Evaluation:
        texts = [output.text for output in outputs]
        comparison = None
        if rival is not None:
            comparison = Comparison(evaluator.score(rival), evaluator.compare(texts, rival))
        return Evaluation(
            scores=evaluator.score(texts),
            coverage=coverage([record.values for record in gold.inputs], texts),
            counts=_counts(gold, outputs),
            signatures=evaluator.signatures,
            unavailable=left_out,
            baseline=comparison,
        )

    with Evaluator(gold.texts, [name for name in E2E_METRICS if name not in left_out]) as evaluator:
        return [assess(outputs) for outputs in aligned]


def _counts(gold: References, outputs: Sequence[Output]) -> dict[str, int]:
    statuses = Counter(output.status for output in outputs)
    return {
        "inputs": len(outputs),
        "references": sum(map(len, gold.texts)),
        "empty": sum(not output.text for output in outputs),
        "error": statuses["error"],
        "unfaithful": statuses["unfaithful"],
        "truncated": statuses["truncated"],
    }
