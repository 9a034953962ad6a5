"""The base speaker S0, which every other method builds on."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from raygen.decoding.options import Need
from raygen.decoding.texts import Candidate, NBest, Task
from raygen.section import Section

if TYPE_CHECKING:
    from raygen.decoding.interfaces import Speaker


class Method(Section):
    """Takes the speaker's best text.

    A subclass's fields are its options. Each becomes a key of `decode` and a flag of
    `raygen generate`, with its description as the help.
    """

    name: ClassVar[str] = "base"
    needs: ClassVar[frozenset[Need]] = frozenset()
    space: ClassVar[Mapping[str, list[Any]]] = {}  # to tune, unless a preset or the job has its own

    def steer(self, speaker: "Speaker[Any]") -> "Speaker[Any]":
        """With `Need.CONTRAST`: a stepwise speaker of (input, distractor) pairs."""
        raise NotImplementedError

    def rescore(self, task: Task, nbests: Sequence[NBest]) -> None:
        """Set `rescore` on the finished candidates. This is the place for costly work."""

    def score(self, candidate: Candidate) -> float:
        """What candidates are ranked by."""
        return candidate.speaker_score if candidate.agreement is None else candidate.agreement

    @property
    def contrasts(self) -> bool:
        return Need.CONTRAST in self.needs

    @property
    def reranks(self) -> bool:
        return type(self).score is not Method.score


class Weighted(Method):
    """Eq. 1 of Shen et al. 2019: λ times another model's score, and 1 - λ times the speaker's."""

    space = {"lambda": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}  # noqa: RUF012

    lambda_: float = Field(
        default=0.4,
        ge=0,
        le=1,
        alias="lambda",
        description="The weight of the listener or second speaker, from 0 to 1.",
    )

    def score(self, candidate: Candidate) -> float:
        return self.lambda_ * candidate.rescore + (1 - self.lambda_) * super().score(candidate)
