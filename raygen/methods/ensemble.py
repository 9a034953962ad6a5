"""The ensemble, S0×2: the paper's control for the reconstructor, with as many models."""

from collections.abc import Sequence

from raygen.decoding.options import Need
from raygen.decoding.texts import NBest, Task, candidates_of
from raygen.methods.base import Weighted


class Ensemble(Weighted):
    """Prefers the text that a second speaker finds likely too."""

    name = "ensemble"
    needs = frozenset({Need.SECOND_SPEAKER})

    def rescore(self, task: Task, nbests: Sequence[NBest]) -> None:
        scores = task.second_speaker(nbests)
        for candidate, score in zip(candidates_of(nbests), scores, strict=True):
            candidate.rescore = score.scaled
