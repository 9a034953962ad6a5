"""Ban any token that would complete one of some phrases."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from raygen.decoding.interfaces import Tokens

_ANY = -1  # pads a phrase on the left, and matches every token


class BannedPhrases:
    def __init__(self, phrases: Sequence[Sequence[Tokens]], device: torch.device) -> None:
        """Each input has phrases of its own, since a token may mean another word for each."""
        count = max(map(len, phrases))
        length = max((len(each) for own in phrases for each in own), default=1)
        rows = [[(_ANY,) * (length - len(each)) + each for each in own] for own in phrases]
        rows = [own + [(_ANY,) * length] * (count - len(own)) for own in rows]
        tokens = torch.tensor(rows, dtype=torch.long, device=device)
        self._phrases = tokens.view(len(rows), 1, count, length)

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        phrases = self._phrases[inputs]  # [inputs, 1, phrases, length]
        openings, last = phrases[..., :-1], phrases[..., -1]
        ends = pad(prefixes, (openings.size(3), 0), value=_ANY)[..., prefixes.size(2) :]
        begun = ((openings == ends.unsqueeze(2)) | (openings == _ANY)).all(dim=3)
        # A copying model has no score for a rare word that no input of the batch has.
        banned = begun & (last != _ANY) & (last < scores.size(2))
        places = last.clamp(0, scores.size(2) - 1).expand_as(banned)
        return scores.scatter_add_(2, places, torch.where(banned, -torch.inf, 0.0))
