"""A speaker around a speaker that keeps a long text moving. Wrap it around a distractor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.interfaces import Prediction, Speaker, State, Tokens, by_parent

T = TypeVar("T")


@dataclass(frozen=True)
class Paced(Generic[T]):
    """Adds `bonus` to the score of each word, and says no run of `no_repeat` words twice.

    Words are the tokens from `first_word` on. A `no_repeat` of 0 bans nothing. For one batch,
    `openings` may give what each input has said already.
    """

    speaker: Speaker[T]
    first_word: int
    bonus: float
    no_repeat: int
    openings: Sequence[Tokens] | None = None

    @property
    def end_token(self) -> int:
        return self.speaker.end_token

    def start(self, inputs: Sequence[T]) -> "_PacedState":
        rows = [torch.tensor(row, dtype=torch.long) for row in self.openings or [()] * len(inputs)]
        said = pad_sequence(rows, True, padding_value=-1, padding_side="left").unsqueeze(1)
        return _PacedState(
            self.speaker.start(inputs), said, self.first_word, self.bonus, self.no_repeat
        )


@dataclass
class _PacedState:
    inner: State
    said: Tensor  # [inputs, beams, length]
    first_word: int
    bonus: float
    no_repeat: int

    def predict(self) -> Prediction:
        scores, logprobs = self.inner.predict()
        self.said = self.said.to(scores.device)
        if self.bonus:
            is_word = torch.arange(scores.size(2), device=scores.device) >= self.first_word
            scores = scores + self.bonus * is_word
        if 0 < self.no_repeat <= self.said.size(2):
            runs = self.said.unfold(2, self.no_repeat, 1)  # [inputs, beams, runs, no_repeat]
            begun = (runs[..., :-1] == runs[:, :, -1:, 1:]).all(dim=3)
            banned = begun & (runs >= self.first_word).all(dim=3)
            scores.scatter_add_(2, runs[..., -1].clamp(min=0), torch.where(banned, -torch.inf, 0.0))
        return Prediction(scores, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self.said = torch.cat([by_parent(self.said, parents), tokens.unsqueeze(2)], dim=2)
        self.inner.advance(parents, tokens)

    def keep(self, inputs: Tensor) -> None:
        self.said = self.said[inputs]
        self.inner.keep(inputs)
