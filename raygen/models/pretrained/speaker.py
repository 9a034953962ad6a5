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
    gives_logits: bool = False  # as the scores to search by, for a constraint that normalises them

    @property
    def end_token(self) -> int:
        return self.end_tokens[0]

    def start(self, inputs: Sequence[Tokens]) -> "_State":
        return _State(self.network.start(inputs), list(self.end_tokens), self.gives_logits)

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
class _State:
    """The likeliest of several end tokens stands for them all."""

    steps: Steps
    ends: list[int]
    gives_logits: bool

    def predict(self) -> Prediction:
        logits = self.steps.logits().float()
        logprobs = torch.log_softmax(logits, dim=2, out=None if self.gives_logits else logits)
        logprobs = self._with_one_end(logprobs)
        scores = self._with_one_end(logits) if self.gives_logits else logprobs
        return Prediction(scores, logprobs)

    def _with_one_end(self, scores: Tensor) -> Tensor:
        if self.ends[1:]:
            scores[..., self.ends[0]] = scores[..., self.ends].amax(dim=2)
            scores[..., self.ends[1:]] = -torch.inf
        return scores

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self.steps.advance(parents, tokens)

    def keep(self, inputs: Tensor) -> None:
        self.steps.keep(inputs)
