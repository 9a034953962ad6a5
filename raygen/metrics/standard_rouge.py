"""ROUGE F1 (Lin 2004) by rouge-score, with stemming."""

from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

from raygen.metrics.metric import MeanF1, Words

_SIGNATURE = f"F1|standard|stem:yes|rouge-score:{version('rouge-score')}"


class Rouge1(MeanF1):
    signature = f"ROUGE-1|{_SIGNATURE}"
    variant = "rouge1"

    def f1(self, words: Words, reference: Words) -> float:
        scores = self._scorer.score("\n".join(reference), "\n".join(words))
        return float(scores[self.variant].fmeasure)

    @cached_property
    def _scorer(self) -> Any:
        # Here, since they import nltk, which takes a second.
        from rouge_score.rouge_scorer import RougeScorer
        from rouge_score.tokenizers import DefaultTokenizer

        tokenizer = DefaultTokenizer(use_stemmer=True)
        tokenizer._stemmer.stem = cache(tokenizer._stemmer.stem)  # or it is most of the time
        return RougeScorer([self.variant], tokenizer=tokenizer)


class Rouge2(Rouge1):
    signature = f"ROUGE-2|{_SIGNATURE}"
    variant = "rouge2"


class PlainRougeL(Rouge1):
    signature = f"ROUGE-L|{_SIGNATURE}"
    variant = "rougeL"


class SummaryRougeL(Rouge1):
    signature = f"ROUGE-L|summary-level|{_SIGNATURE}"
    variant = "rougeLsum"
