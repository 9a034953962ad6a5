"""BLEU (Papineni et al. 2002), by sacrebleu."""

from collections.abc import Sequence
from importlib.metadata import version

from sacrebleu.metrics.bleu import BLEU

from raygen.metrics.metric import Metric, References, Words

ORDER = 4


class Bleu(Metric):
    signature = f"BLEU|case:lc|tok:13a|eff:no|smooth:exp|sacrebleu:{version('sacrebleu')}"

    def __init__(self, references: References) -> None:
        # sacrebleu's public interface gives counts only for a corpus, so each row is made one.
        self._rows = [
            BLEU(tokenize="none", force=True, references=[[" ".join(words)] for words in group])
            for group in references
        ]

    def statistics(self, row: int, words: Words) -> Sequence[float]:
        result = self._rows[row].corpus_score([" ".join(words)], None)
        return [result.sys_len, result.ref_len, *result.counts, *result.totals]

    def score(self, totals: Sequence[float]) -> float:
        length, reference_length, *counts = map(round, totals)
        matched, ngrams = counts[:ORDER], counts[ORDER:]
        return BLEU.compute_bleu(matched, ngrams, length, reference_length, "exp").score


class InternationalBleu(Bleu):
    signature = Bleu.signature.replace("tok:13a", "tok:intl")
