"""Minimum Bayes risk under chrF (Kumar and Byrne 2004; Popović 2015), among the candidates."""

from collections.abc import Sequence

from pydantic import Field

from raygen.decoding.texts import Candidate, NBest, Task
from raygen.methods.base import Method


class MinimumBayesRisk(Method):
    """Prefers the text that has the most character n-grams in common with the others."""

    name = "mbr"
    space = {"chrf_order": [3, 6]}  # noqa: RUF012

    chrf_order: int = Field(
        default=6, ge=1, le=12, description="The longest character n-grams that mbr compares."
    )

    def rescore(self, task: Task, nbests: Sequence[NBest]) -> None:
        from sacrebleu import CHRF  # too slow to import for `raygen --help`

        chrf = CHRF(char_order=self.chrf_order)
        for nbest in nbests:
            for candidate in nbest:
                scores = [chrf.sentence_score(candidate.text, [each.text]).score for each in nbest]
                candidate.rescore = sum(scores) / len(scores)

    def score(self, candidate: Candidate) -> float:
        return candidate.rescore
