"""Score given texts with any stepwise speaker, by feeding it their tokens."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.interfaces import Speaker, Tokens

T = TypeVar("T")


@torch.inference_mode()
def forced_logprobs(speaker: Speaker[T], inputs: Sequence[T], texts: Sequence[Tokens]) -> Tensor:
    """log S0(text | input) for each pair, the end token included; [pairs]."""
    ended = [torch.tensor([*text, speaker.end_token]) for text in texts]
    lengths = torch.tensor([len(text) for text in ended])
    state = speaker.start(inputs)
    steps = []
    for column in pad_sequence(ended).unsqueeze(2):  # [pairs, 1]
        logprobs = state.predict().logprobs.squeeze(1)
        tokens = column.to(logprobs.device)
        steps.append(logprobs.gather(1, tokens))
        state.advance(torch.zeros_like(tokens), tokens)
    padding = torch.arange(len(steps)) >= lengths.unsqueeze(1)
    return torch.cat(steps, dim=1).cpu().masked_fill(padding, 0).sum(dim=1)
