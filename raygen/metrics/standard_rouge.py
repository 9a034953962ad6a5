"""ROUGE F1 (Lin 2004) by rouge-score, with stemming."""

from functools import cache, cached_property, lru_cache
from importlib.metadata import version
from typing import Any

from raygen.metrics.metric import MeanF1, References, Words
from raygen.metrics.scripts import need_unicode, unicode_words

_SIGNATURE = f"F1|standard|stem:yes|rouge-score:{version('rouge-score')}"


@cache
def _english() -> Any:
    """One tokenizer for all the variants, so that each word is stemmed once: that is its cost."""
    from rouge_score.tokenizers import DefaultTokenizer

    tokenizer = DefaultTokenizer(use_stemmer=True)
    tokenizer._stemmer.stem = lru_cache(1 << 17)(tokenizer._stemmer.stem)
    return tokenizer


class _UnicodeTokenizer:
    """Replaces rouge-score's tokenizer, which drops every character but a to z and 0 to 9."""

    def __init__(self, english: Any) -> None:
        self._english = english

    def tokenize(self, text: str) -> list[str]:
        return [
            token
            for word in unicode_words(text)
            for token in (self._english.tokenize(word) if word.isascii() else [word])
        ]


class Rouge1(MeanF1):
    signature = f"ROUGE-1|{_SIGNATURE}"
    variant = "rouge1"

    def __init__(self, references: References) -> None:
        super().__init__(references)
        self._unicode = need_unicode(" ".join(words) for group in references for words in group)
        self.signature += "|tok:unicode" * self._unicode

    def f1(self, words: Words, reference: Words) -> float:
        scores = self._scorer.score("\n".join(reference), "\n".join(words))
        return float(scores[self.variant].fmeasure)

    @cached_property
    def _scorer(self) -> Any:
        from rouge_score.rouge_scorer import RougeScorer  # late, since nltk takes a second

        tokenizer = _UnicodeTokenizer(_english()) if self._unicode else _english()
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
