"""The reconstructor, S1R (Shen et al. 2019). It costs a pass of the listener for each candidate."""

from collections.abc import Sequence

from raygen.decoding.options import Need
from raygen.decoding.texts import NBest, Task, candidates_of
from raygen.methods.base import Weighted


class Reconstructor(Weighted):
    """Prefers the text from which a listener can best recover the input."""

    name = "reconstructor"
    needs = frozenset({Need.LISTENER})

    def rescore(self, task: Task, nbests: Sequence[NBest]) -> None:
        for candidate, score in zip(candidates_of(nbests), task.listener(nbests), strict=True):
            candidate.listener_logprob, candidate.rescore = score
