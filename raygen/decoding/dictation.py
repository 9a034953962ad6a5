"""A speaker around a speaker that makes it say a script, with words of its own in between."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.interfaces import Prediction, Speaker, State, Tokens

T = TypeVar("T")


@dataclass(frozen=True)
class Dictated(Generic[T]):
    """A speaker of (input, script) pairs. Wrap it around a distractor.

    Tokens below `first_word` are cues. Before each cue of its script, and before the end, the
    speaker is free to say words, `most_words` in all; the rest of the script is forced, at no cost.
    """

    speaker: Speaker[T]
    first_word: int
    most_words: int

    @property
    def end_token(self) -> int:
        return self.speaker.end_token

    def start(self, inputs: Sequence[tuple[T, Tokens]]) -> "_DictatedState":
        scripts = [torch.tensor([*script, self.end_token]) for _, script in inputs]
        return _DictatedState(
            self.speaker.start([source for source, _ in inputs]),
            pad_sequence(scripts, batch_first=True, padding_value=self.end_token),
            torch.zeros(len(inputs), 1, dtype=torch.long),
            self.first_word,
            self.most_words,
        )


@dataclass
class _DictatedState:
    inner: State
    scripts: Tensor  # [inputs, length]
    done: Tensor  # tokens of the script, [inputs, beams]
    first_word: int
    most_words: int
    step: int = 0

    def predict(self) -> Prediction:
        scores, logprobs = self.inner.predict()
        self.scripts, self.done = self.scripts.to(scores.device), self.done.to(scores.device)
        due = self._next(self.done).unsqueeze(2)
        forced = (due >= self.first_word) | (self.step - self.done >= self.most_words).unsqueeze(2)
        own = scores.gather(2, due).masked_fill_(forced, 0)
        scores = scores.masked_fill(forced, -torch.inf)
        scores[..., : self.first_word] = -torch.inf
        return Prediction(scores.scatter_(2, due, own), logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        done = self.done.gather(1, parents)
        self.done, self.step = done + (tokens == self._next(done)), self.step + 1
        self.inner.advance(parents, tokens)

    def keep(self, inputs: Tensor) -> None:
        self.scripts, self.done = self.scripts[inputs], self.done[inputs]
        self.inner.keep(inputs)

    def _next(self, done: Tensor) -> Tensor:
        return self.scripts.gather(1, done.clamp(max=self.scripts.size(1) - 1))
