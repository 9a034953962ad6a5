"""A pretrained model as it is, in the one beam search, under its own generation settings."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from raygen.decoding.constraints.fixed_tokens import FixedTokens
from raygen.decoding.constraints.minimum_length import MinimumLength
from raygen.decoding.interfaces import Constraint, Prediction, Tokens
from raygen.models.pretrained.network import Network, Steps
from raygen.models.pretrained.settings import GenerationSettings


@dataclass(frozen=True)
class Pretrained:
    """A speaker of prompts."""

    network: Network
    settings: GenerationSettings
    end_tokens: Sequence[int]

    @property
    def end_token(self) -> int:
        return self.end_tokens[0]

    def start(self, inputs: Sequence[Tokens]) -> "Steps | _OneEnd":
        steps = self.network.start(inputs)
        return _OneEnd(steps, list(self.end_tokens)) if self.end_tokens[1:] else steps

    def score(self, inputs: Sequence[Tokens], texts: Sequence[Tokens]) -> Tensor:
        first = self.settings.tokens("forced_bos_token_id")
        return self.network.score(inputs, [(*first, *text, self.end_token) for text in texts])

    def constraints(self, fed: Sequence[Tokens], max_length: int) -> list[Constraint]:
        """Those of the generation settings, for a batch whose decoder is first fed `fed`."""
        settings = self.settings
        first = settings.tokens("forced_bos_token_id") if max(map(len, fed)) == 1 else []
        last = settings.tokens("forced_eos_token_id")[:1]
        forced = dict(enumerate(first)) | dict(enumerate(last, start=max_length - 1))
        least = torch.tensor(
            [settings.least(len(each)) for each in fed], device=self.network.device
        )
        banned = map(settings.tokens, ("suppress_tokens", "begin_suppress_tokens"))
        return [MinimumLength(least, self.end_token), FixedTokens(forced, *banned)]


@dataclass(frozen=True)
class _OneEnd:
    """The likeliest of several end tokens stands for them all."""

    steps: Steps
    ends: list[int]

    def predict(self) -> Prediction:
        logprobs = self.steps.predict().logprobs
        logprobs[..., self.ends[0]] = logprobs[..., self.ends].amax(dim=2)
        logprobs[..., self.ends[1:]] = -torch.inf
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self.steps.advance(parents, tokens)

    def keep(self, inputs: Tensor) -> None:
        self.steps.keep(inputs)
