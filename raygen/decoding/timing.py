"""A speaker around a speaker that says when tokens must and must not come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import torch
from torch import Tensor

from raygen.decoding.interfaces import Prediction, Speaker, State

T = TypeVar("T")


@dataclass(frozen=True)
class Timed(Generic[T]):
    """For one batch of inputs. Wrap it around a distractor."""

    speaker: Speaker[T]
    least: Sequence[int]  # for each input, the tokens to say before the end
    forced: Mapping[int, int] = field(default_factory=dict)  # by step, from 0; they cost nothing
    never: Sequence[int] = ()
    never_first: Sequence[int] = ()  # of the tokens that are not forced

    @property
    def end_token(self) -> int:
        return self.speaker.end_token

    def start(self, inputs: Sequence[T]) -> "_TimedState[T]":
        return _TimedState(self, self.speaker.start(inputs), torch.tensor(self.least))


@dataclass
class _TimedState(Generic[T]):
    rules: Timed[T]
    inner: State
    least: Tensor  # [inputs]
    step: int = 0

    def predict(self) -> Prediction:
        (scores, logprobs), rules = self.inner.predict(), self.rules
        self.least = self.least.to(scores.device)
        if self.step in rules.forced:
            scores = torch.full_like(scores, -torch.inf)
            scores[..., rules.forced[self.step]] = 0
            return Prediction(scores, logprobs)
        scores[..., rules.end_token].masked_fill_(self.least.unsqueeze(1) > self.step, -torch.inf)
        first = self.step == (0 in rules.forced)
        if banned := [*rules.never, *(rules.never_first if first else ())]:
            scores[..., banned] = -torch.inf
        return Prediction(scores, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self.step += 1
        self.inner.advance(parents, tokens)

    def keep(self, inputs: Tensor) -> None:
        self.least = self.least[inputs]
        self.inner.keep(inputs)
