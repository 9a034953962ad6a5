"""ROUGE F1 (Lin 2004) by rouge-score, with stemming."""

from functools import cached_property
from importlib.metadata import version
from typing import Any

from raygen.metrics.metric import MeanF1, Words

_SIGNATURE = f"F1|standard|stem:yes|rouge-score:{version('rouge-score')}"


class Rouge1(MeanF1):
    signature = f"ROUGE-1|{_SIGNATURE}"
    variant = "rouge1"

    def f1(self, words: Words, reference: Words) -> float:
        scores = self._scorer.score(" ".join(reference), " ".join(words))
        return float(scores[self.variant].fmeasure)

    @cached_property
    def _scorer(self) -> Any:
        from rouge_score.rouge_scorer import RougeScorer  # it imports nltk, which takes a second

        return RougeScorer([self.variant], use_stemmer=True)


class Rouge2(Rouge1):
    signature = f"ROUGE-2|{_SIGNATURE}"
    variant = "rouge2"


class PlainRougeL(Rouge1):
    signature = f"ROUGE-L|{_SIGNATURE}"
    variant = "rougeL"
