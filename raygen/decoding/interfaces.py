"""What the search needs of a model, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

Tokens = tuple[int, ...]
Input = TypeVar("Input", contravariant=True)


class Prediction(NamedTuple):
    """Both are [inputs, beams, vocabulary]. A plain model gives the same tensor twice."""

    scores: Tensor  # what the search goes by
    logprobs: Tensor  # log S0


class State(Protocol):
    """The prefixes of a batch, starting with one empty prefix for each input."""

    def predict(self) -> Prediction:
        """Score every next token. The caller may overwrite the tokens that it rules out."""

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        """Make beam `k` of input `i` its old beam `parents[i, k]` followed by `tokens[i, k]`."""

    def keep(self, inputs: Tensor) -> None:
        """After `advance`, drop all inputs but these, which go on in this order."""


class Speaker(Protocol[Input]):
    @property
    def end_token(self) -> int: ...

    def start(self, inputs: Sequence[Input]) -> State: ...


class Listener(Protocol[Input]):
    def score(self, inputs: Sequence[Input], texts: Sequence[Tokens]) -> Tensor:
        """log L(input | text) for each pair, [pairs]."""


class Constraint(Protocol):
    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        """The scores [inputs, beams, vocabulary] that follow `prefixes` [inputs, beams, length].

        `inputs` says which of the batch's inputs each row is. A token may be ruled out in place,
        but any other change needs a new tensor, since `scores` may be the log-probabilities too.
        """


@dataclass(frozen=True, slots=True)
class Hypothesis:
    tokens: Tokens  # without the end token
    score: float  # the sum of the scores searched by
    logprob: float  # log S0
    finished: bool  # False if the length limit cut it off

    @property
    def length(self) -> int:
        return len(self.tokens) + self.finished

    def normalised(self, length_penalty: float) -> float:
        return float(self.score / self.length**length_penalty)


def by_parent(values: Tensor, parents: Tensor) -> Tensor:
    """Reorder [inputs, beams, size] values as `State.advance` asks."""
    # As whole rows, which is several times quicker than `gather`.
    starts = torch.arange(len(values), device=parents.device).unsqueeze(1) * values.size(1)
    rows = values.flatten(0, 1).index_select(0, (starts + parents).flatten())
    return rows.view(*parents.shape, values.size(2))


def kept_rows(tensors: Sequence[Any], inputs: Tensor, dim: int = 0) -> list[Tensor]:
    """Keep the rows `inputs` of each tensor, in place, copying only those that move."""
    gaps = (inputs != torch.arange(len(inputs), device=inputs.device)).nonzero().squeeze(1)
    moved = inputs[gaps]
    for each in tensors:
        each.index_copy_(dim, gaps, each.index_select(dim, moved))
    return [each.narrow(dim, 0, len(inputs)) for each in tensors]
