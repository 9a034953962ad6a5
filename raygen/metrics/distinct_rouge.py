"""ROUGE F1 as the `rouge` package gives it, which the InjType paper reports.

It counts distinct n-grams, and is more generous than the standard ROUGE.
"""

from collections.abc import Sequence
from importlib.metadata import version

from rouge import Rouge

from raygen.metrics.metric import MeanF1, Words

_SIGNATURE = f"F1|distinct:yes|case:lc|tok:treebank|rouge:{version('rouge')}"
_MAX_WORDS = 400  # the package recurses once a word, so longer sentences would overflow the stack


class DistinctRouge2(MeanF1):
    signature = f"ROUGE-2|{_SIGNATURE}"
    variant = "rouge-2"

    def f1(self, words: Words, reference: Words) -> float:
        texts = [_with_sentence_breaks(words), _with_sentence_breaks(reference)]
        if not all(text.replace(".", "") for text in texts):
            return 0.0
        return float(Rouge([self.variant]).get_scores(*texts)[0][self.variant]["f"])


class DistinctRougeL(DistinctRouge2):
    signature = f"ROUGE-L|{_SIGNATURE}"
    variant = "rouge-l"


def _with_sentence_breaks(words: Sequence[str]) -> str:
    runs = (words[start : start + _MAX_WORDS] for start in range(0, len(words), _MAX_WORDS))
    return ".".join(" ".join(run) for run in runs)
