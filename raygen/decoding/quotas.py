"""A constraint on how often special tokens, such as placeholders, may and must be said.

Wrap it around a distractor speaker, never inside one: `-inf` minus `-inf` is NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from raygen.decoding.interfaces import Prediction, Speaker, State, by_parent

T = TypeVar("T")


class Quota(NamedTuple):
    """Counts for the first tokens of the vocabulary; the end token's are not read."""

    least: Sequence[int]  # the end is held back until these are met
    most: Sequence[int]


@dataclass(frozen=True)
class Rationed(Generic[T]):
    """A speaker of (input, quota) pairs, which also never says nothing."""

    speaker: Speaker[T]
    deadline: int | None = None  # a length by which `least` is met, by force if need be

    @property
    def end_token(self) -> int:
        return self.speaker.end_token

    def start(self, inputs: Sequence[tuple[T, Quota]]) -> "_QuotaState":
        inner = self.speaker.start([source for source, _ in inputs])
        quotas = torch.tensor([quota for _, quota in inputs])
        return _QuotaState(inner, quotas, self.end_token, self.deadline)


class _QuotaState:
    def __init__(self, inner: State, quotas: Tensor, end_token: int, deadline: int | None) -> None:
        self._inner = inner
        self._quotas = quotas  # [inputs, 2, special tokens]
        self._said = torch.zeros_like(quotas[:, :1])  # [inputs, beams, special tokens]
        self._end_token = end_token
        self._deadline = deadline
        self._length = 0

    def predict(self) -> Prediction:
        prediction = self._inner.predict()
        scores = prediction.scores
        self._quotas, self._said = self._quotas.to(scores.device), self._said.to(scores.device)
        owed = (self._quotas[:, :1] - self._said).clamp(min=0)
        banned = self._said >= self._quotas[:, 1:]
        banned[:, :, self._end_token] = owed.any(dim=2) | (self._length == 0)
        if self._deadline is not None:
            due = owed.sum(dim=2, keepdim=True) >= self._deadline - self._length
            banned |= due & (owed == 0)
            scores[:, :, banned.size(2) :].masked_fill_(due, -torch.inf)
        scores[:, :, : banned.size(2)].masked_fill_(banned, -torch.inf)
        return prediction

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        special = torch.arange(self._said.size(2), device=tokens.device)
        self._said = by_parent(self._said, parents) + (tokens.unsqueeze(2) == special)
        self._length += 1
        self._inner.advance(parents, tokens)

    def keep(self, inputs: Tensor) -> None:
        self._quotas, self._said = self._quotas[inputs], self._said[inputs]
        self._inner.keep(inputs)
