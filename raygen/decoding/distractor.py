"""Distractor decoding, S1D (Shen et al. 2019, after Cohn-Gordon et al. 2018).

At each word, prefer what tells the input from a distractor. It costs two speaker steps a step.

    L(i | w)  ∝  S0(w | i, prefix) · p(i)                 over the input and its distractor
    S1(w)     ∝  S0(w | input, prefix) · L(input | w)^α   over the vocabulary
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from raygen.decoding.interfaces import Prediction, Speaker, State
from raygen.decoding.options import Belief

T = TypeVar("T")

# With two inputs the belief p is one number, its log-odds. An update adds the chosen word's
# log-likelihood ratio: once by Bayes' rule, twice by the paper's Eq. 4 as printed, or never.
_UPDATES: dict[Belief, int] = {"bayes": 1, "literal": 2, "uniform": 0}
_CERTAIN = 30.0  # log-odds


@dataclass(frozen=True)
class Contrasting(Generic[T]):
    """A speaker of (input, distractor) pairs. An input as its own distractor has no effect."""

    speaker: Speaker[T]
    alpha: float
    belief: Belief = "bayes"
    # A word with less than this share of the best word's probability gains on no likelier one.
    plausible: float = 0.0

    @property
    def end_token(self) -> int:
        return self.speaker.end_token

    def start(self, inputs: Sequence[tuple[T, T]]) -> "ContrastState":
        # Interleaved in one batch, so that both go through the same matrix products.
        both = self.speaker.start([member for pair in inputs for member in pair])
        return ContrastState(both, self.alpha, _UPDATES[self.belief], self.plausible)


class ContrastState:
    def __init__(self, both: State, alpha: float, updates: int, plausible: float) -> None:
        self.log_odds = torch.zeros(())  # of the input, [inputs, beams] after the first word
        self._both = both
        self._alpha = alpha
        self._updates = updates
        self._plausible = plausible

    def predict(self) -> Prediction:
        logprobs = self._both.predict().logprobs
        own = logprobs[0::2]
        # [inputs, beams, vocabulary]. Some words only one of the two can say, or neither.
        self._evidence = (own - logprobs[1::2]).nan_to_num_(0, _CERTAIN, -_CERTAIN)
        self.log_odds = self.log_odds.to(own.device).expand(own.shape[:2])
        listener = logsigmoid(self._evidence + self.log_odds.unsqueeze(2))
        if self._plausible:
            unlikely = own < own.amax(dim=2, keepdim=True) + math.log(self._plausible)
            least = listener.masked_fill(unlikely, 0).amin(dim=2, keepdim=True)
            listener = torch.where(unlikely, listener.minimum(least), listener)
        return Prediction(own.add(listener, alpha=self._alpha).log_softmax(dim=2), own)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        evidence = self._evidence.flatten(1).gather(1, parents * self._evidence.size(2) + tokens)
        self.log_odds = self.log_odds.gather(1, parents) + self._updates * evidence
        self._both.advance(parents.repeat_interleave(2, dim=0), tokens.repeat_interleave(2, dim=0))

    def keep(self, inputs: Tensor) -> None:
        self.log_odds = self.log_odds[inputs]
        self._both.keep(torch.stack([2 * inputs, 2 * inputs + 1], dim=1).flatten())
