"""Several metrics over one set of references, for scoring many systems' texts."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

import numpy as np

from raygen.errors import Refused, suggest
from raygen.metrics import java
from raygen.metrics.bleu import Bleu, InternationalBleu
from raygen.metrics.bootstrap import Interval, Statistics, paired_interval, resampled_scores
from raygen.metrics.cider import Cider
from raygen.metrics.distinct_rouge import DistinctRouge2, DistinctRougeL
from raygen.metrics.meteor import Meteor
from raygen.metrics.metric import Metric, Words
from raygen.metrics.nist import Nist
from raygen.metrics.objective import RESAMPLES
from raygen.metrics.rouge_l import RougeL
from raygen.metrics.scripts import are_unspaced, spaced_out
from raygen.metrics.standard_rouge import PlainRougeL, Rouge1, Rouge2, SummaryRougeL
from raygen.metrics.text import as_list
from raygen.metrics.tokenizers import Tokenizer, international, lines, mteval, ptb, spaces

PROTOCOLS: dict[str, dict[str, tuple[type[Metric], Tokenizer]]] = {
    "e2e": {
        "bleu": (Bleu, mteval),
        "nist": (Nist, mteval),
        "meteor": (Meteor, ptb),
        "rouge_l": (RougeL, ptb),
        "cider": (Cider, ptb),
    },
    "entities": {
        "rouge_2": (DistinctRouge2, spaces),
        "rouge_l": (DistinctRougeL, spaces),
        "bleu": (InternationalBleu, international),
        "standard_rouge_1": (Rouge1, spaces),
        "standard_rouge_2": (Rouge2, spaces),
        "standard_rouge_l": (PlainRougeL, spaces),
    },
    "summary": {
        "rouge_1": (Rouge1, lines),
        "rouge_2": (Rouge2, lines),
        "rouge_l": (SummaryRougeL, lines),
        "meteor": (Meteor, ptb),
    },
}
E2E_METRICS = tuple(PROTOCOLS["e2e"])


def unavailable(name: str, protocol: str = "e2e") -> str | None:
    """Why the metric cannot run here and how to fix that, or None if it can run."""
    known = PROTOCOLS[protocol]
    if name not in known:
        return f"there is no metric {name!r}: {suggest(name, known)}"
    if known[name][1] is ptb and (needs := java.missing()):
        return f"{name} needs {needs}"
    return None


class Evaluator:
    """Prepares the references once, and never scores the same text for a row twice.

    `references` holds a text, or a list of texts, for each row. A single string is accepted in
    place of any list of strings. Close the evaluator after use, since METEOR runs a subprocess.
    """

    def __init__(
        self, references: Sequence[Sequence[str]], metrics: Sequence[str], protocol: str = "e2e"
    ) -> None:
        references = list(map(as_list, [references] if isinstance(references, str) else references))
        metrics = as_list(metrics)
        for name in metrics:
            if reason := unavailable(name, protocol):
                raise Refused(reason)
        if not references or not all(references):
            raise Refused("there is nothing to score against: every row needs a reference")
        self._protocol = PROTOCOLS[protocol]
        self._rows = len(references)
        all_references = [text for group in references for text in group]
        self._by_character = are_unspaced(all_references)
        self._words: dict[tuple[Tokenizer, str], Words] = {}
        self._cache: dict[tuple[str, int, Words], Sequence[float]] = {}
        self._metrics: dict[str, Metric] = {}
        with ExitStack() as started:
            for name in dict.fromkeys(metrics):
                kind, tokenizer = self._protocol[name]
                words = iter(self._tokenize(tokenizer, all_references))
                self._metrics[name] = kind([[next(words) for _ in group] for group in references])
                started.callback(self._metrics[name].close)
            self._started = started.pop_all()
        sizes = {len(group) for group in references}
        nrefs = sizes.pop() if len(sizes) == 1 else "var"
        ending = "|unspaced:char" * self._by_character + f"|nrefs:{nrefs}"
        self.signatures = {
            name: metric.signature + ending for name, metric in self._metrics.items()
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._started.close()

    def score(self, texts: Sequence[str]) -> dict[str, float]:
        """The corpus-level score of each metric, given one text for each row."""
        return {
            name: metric.score(self._statistics(name, texts).sum(axis=0).tolist())
            for name, metric in self._metrics.items()
        }

    def compare(self, texts: Sequence[str], baseline: Sequence[str]) -> dict[str, Interval]:
        """By how much `texts` beat `baseline` on each metric, with a paired bootstrap interval."""
        return {
            name: paired_interval(
                metric.score, self._statistics(name, texts), self._statistics(name, baseline)
            )
            for name, metric in self._metrics.items()
        }

    def resampled(self, texts: Sequence[str]) -> dict[str, list[float]]:
        """Each metric's score on all rows, and then on each bootstrap resample of them."""
        return {
            name: resampled_scores(metric.score, self._statistics(name, texts), RESAMPLES)
            for name, metric in self._metrics.items()
        }

    def _statistics(self, name: str, texts: Sequence[str]) -> Statistics:
        if len(texts := as_list(texts)) != self._rows:
            raise ValueError(f"{len(texts)} texts for {self._rows} rows of references")
        rows = list(enumerate(self._tokenize(self._protocol[name][1], texts)))
        for row, words in rows:
            if (name, row, words) not in self._cache:
                self._cache[name, row, words] = self._metrics[name].statistics(row, words)
        return np.array([self._cache[name, row, words] for row, words in rows], dtype=np.float64)

    def _tokenize(self, tokenizer: Tokenizer, texts: Sequence[str]) -> list[Words]:
        if new := [text for text in dict.fromkeys(texts) if (tokenizer, text) not in self._words]:
            prepared = list(map(spaced_out, new)) if self._by_character else new
            for text, words in zip(new, tokenizer(prepared), strict=True):
                self._words[tokenizer, text] = words
        return [self._words[tokenizer, text] for text in texts]
