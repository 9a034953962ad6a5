"""Read outputs and references, and compute their scores, coverage, counts and signatures."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from raygen.metrics import PROTOCOLS, Evaluator, Interval, bootstrap, unavailable
from raygen.metrics.text import as_list
from raygen.pipeline.evaluate.outputs import Output, read_outputs
from raygen.pipeline.evaluate.protocols import RULES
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
    # Only for a job with `seeds`, whose scores are means.
    spread: dict[str, float] | None = None  # each score's standard deviation
    seeds: dict[str, dict[str, Any]] | None = None  # each seed's own evaluation

    def as_json(self) -> dict[str, Any]:
        """The fields as a JSON object, with each metric's score at the top level."""
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return {**fields.pop("scores"), **fields}


def evaluate(
    systems: Sequence[str],
    references: str,
    *,
    protocol: str = "e2e",
    baseline: str | None = None,
    text_column: str | None = None,
    input_columns: Sequence[str] = (),
    generated_column: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
) -> list[Evaluation]:
    """One evaluation for each path in `systems`: an output folder, a table or a text file.

    `text_column`, `input_columns` and `delimiter` describe the references. Columns that are not
    given are detected. METEOR is slow to start, so score several systems in one call.
    """
    rules, options = RULES[protocol], ReadOptions(encoding, delimiter)
    gold = References.read(references, rules, text_column, as_list(input_columns), options)

    def read(path: str) -> list[Output]:
        inputs = gold.input_columns
        return gold.align(
            read_outputs(path, column=generated_column, inputs=inputs, encoding=encoding)
        )

    def as_scored(outputs: list[Output]) -> list[str]:
        return list(map(rules.as_scored, gold.inputs, (output.text for output in outputs)))

    # Everything is read first, so that a bad file is refused before any slow scoring.
    aligned = [read(path) for path in as_list(systems)]
    baseline_texts = None if baseline is None else as_scored(read(baseline))
    metrics = PROTOCOLS[protocol]
    left_out = {name: reason for name in metrics if (reason := unavailable(name, protocol))}
    for reason in left_out.values():
        log.warning("left out: %s", reason)

    def assess(outputs: list[Output]) -> Evaluation:
        texts, scored = [output.text for output in outputs], as_scored(outputs)
        comparison = None
        if baseline_texts is not None:
            comparison = Comparison(
                evaluator.score(baseline_texts), evaluator.compare(scored, baseline_texts)
            )
        return Evaluation(
            scores=evaluator.score(scored) | rules.own_scores(gold.inputs, texts),
            coverage=rules.coverage(gold.inputs, texts),
            counts=_counts(gold, outputs),
            signatures=evaluator.signatures | rules.signatures,
            unavailable=left_out,
            baseline=comparison,
        )

    gold_texts = [
        [rules.as_scored(record, text) for text in texts]
        for record, texts in zip(gold.inputs, gold.texts, strict=True)
    ]
    available = [name for name in metrics if name not in left_out]
    with Evaluator(gold_texts, available, protocol) as evaluator:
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
