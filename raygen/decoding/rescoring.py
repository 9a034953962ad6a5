"""Rescoring finished candidates by Eq. 1 of Shen et al. 2019.

With a listener this is the reconstructor, S1R; with a second speaker, the ensemble, S0×2. It
costs one pass of that model over each candidate, and another λ costs nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.interfaces import Speaker, Tokens

T = TypeVar("T")


def combined_score(own: float, rescore: float, *, weight: float) -> float:
    """Eq. 1, where `weight` is λ and `own` is the speaker's score."""
    return weight * rescore + (1 - weight) * own


@dataclass(frozen=True)
class SecondSpeaker(Generic[T]):
    """Stands in for a listener, giving log S0(text | input) / length^p."""

    speaker: Speaker[T]
    length_penalty: float = 0.0

    @torch.inference_mode()
    def score(self, inputs: Sequence[T], texts: Sequence[Tokens]) -> Tensor:
        ended = [torch.tensor([*text, self.speaker.end_token]) for text in texts]
        lengths = torch.tensor([len(text) for text in ended])
        state = self.speaker.start(inputs)
        steps = []
        for column in pad_sequence(ended).unsqueeze(2):  # [pairs, 1]
            logprobs = state.predict().logprobs.squeeze(1)
            tokens = column.to(logprobs.device)
            steps.append(logprobs.gather(1, tokens))
            state.advance(torch.zeros_like(tokens), tokens)
        padding = torch.arange(len(steps)) >= lengths.unsqueeze(1)
        totals = torch.cat(steps, dim=1).cpu().masked_fill(padding, 0).sum(dim=1)
        return totals / lengths.float().pow(self.length_penalty)
