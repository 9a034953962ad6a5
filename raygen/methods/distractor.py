"""The distractor method, S1D (Shen et al. 2019). `decoding/distractor.py` has its equations."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from raygen.decoding.options import Belief, Need
from raygen.methods.base import Method

if TYPE_CHECKING:
    from raygen.decoding.interfaces import Speaker


class Distractor(Method):
    """At each word, prefers what tells the input from a distractor."""

    name = "distractor"
    needs = frozenset({Need.CONTRAST})
    space = {"alpha": [0.2, 0.5, 1.0], "belief": ["bayes", "literal", "uniform"]}  # noqa: RUF012

    alpha: float = Field(default=0.2, ge=0, le=100, description="The distractor's weight.")
    belief: Belief = Field(
        default="bayes", description="How the listener's belief changes after each word."
    )
    distractor: Annotated[str, Need.DISTRACTORS] = Field(
        default="masked",
        description="masked, empty, mask:ATTRIBUTE or column:NAME; for hf:, previous too.",
    )
    plausible: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Promote no word with less than this share of the best word's probability.",
    )

    def steer(self, speaker: "Speaker[Any]") -> "Speaker[Any]":
        from raygen.decoding.distractor import Contrasting  # it imports torch

        return Contrasting(speaker, self.alpha, self.belief, self.plausible)
