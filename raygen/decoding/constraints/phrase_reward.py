"""Reward the tokens that continue a phrase of some given texts (Zhang et al. 2018)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.interfaces import Tokens

_CONTEXT = 2  # the most earlier tokens whose match is rewarded
_NOWHERE = 1 << 20  # a place that no text reaches


class Guide(NamedTuple):
    tokens: Tokens
    reward: float
    places: Sequence[int | None]  # for each of its placeholders, which of the new text's it is


class PhraseReward:
    """A token earns a guide's reward for each token before it that matches the guide's too.

    Placeholders match only in the same place, so below, the nth one of a text is the number -n.
    Apply this after any ban, or a beam would lose its probability to a token that it cannot say.
    """

    def __init__(
        self, guides: Sequence[Sequence[Guide]], placeholder: int, end: int, device: torch.device
    ) -> None:
        self._placeholder, self._end = placeholder, end
        rows = [
            torch.tensor([(end, 0.0), *self._joined(own)], dtype=torch.float64) for own in guides
        ]
        tokens, rewards = pad_sequence(rows, batch_first=True).unsqueeze(1).unbind(dim=3)
        # Both are [inputs, 1, the tokens of all its guides].
        self._tokens, self._rewards = tokens.long().to(device), rewards.float().to(device)

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        tokens, is_placeholder = self._tokens[inputs], prefixes == self._placeholder
        said = torch.where(is_placeholder, -is_placeholder.cumsum(dim=2), prefixes)
        said = pad(said, (_CONTEXT, 0), value=self._end)
        next_placeholder = -1 - is_placeholder.sum(dim=2, keepdim=True)
        matches = (tokens >= 0) | (tokens == next_placeholder)  # [inputs, beams, guides' tokens]
        earned = scores.new_zeros(matches.shape)
        for back in range(1, _CONTEXT + 1):
            matches &= tokens.roll(back, dims=2) == said[..., -back, None]
            earned += matches * self._rewards[inputs]
        # A token that continues several phrases earns the largest of their rewards.
        tokens = tokens.where(tokens >= 0, self._placeholder).expand_as(earned)
        rewarded = scores.scatter_reduce(2, tokens, scores.gather(2, tokens) + earned, "amax")
        # A beam's total probability stays as it was, or a search would gain by going round and
        # round a guide's phrases. The gain is NaN for a beam that has no token left.
        gain = rewarded.logsumexp(dim=2, keepdim=True) - scores.logsumexp(dim=2, keepdim=True)
        return rewarded.sub_(gain.nan_to_num_(0))

    def _joined(self, guides: Sequence[Guide]) -> Iterator[tuple[int, float]]:
        """Each token with its reward. Like a prefix, a guide begins with end tokens."""
        for tokens, reward, places in guides:
            numbers = (-1 - (_NOWHERE if place is None else place) for place in places)
            yield from [(self._end, 0.0)] * _CONTEXT
            for token in (*tokens, self._end):
                yield next(numbers) if token == self._placeholder else token, reward
