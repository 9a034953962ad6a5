"""What the models share: their sizes, and texts as padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from raygen.decoding.interfaces import Tokens, by_parent

Facts = tuple[int, ...]  # one class for each slot of a record

ABSENT = 0  # the class of a slot with no value
END = 0  # the token that ends a text; a speaker is also fed it to begin one
UNKNOWN = 1


@dataclass(frozen=True)
class Shape:
    classes: list[int]  # the number of classes of each slot
    vocabulary: int
    width: int
    dropout: float = 0.0

    def offsets(self) -> Tensor:
        """Where each slot's classes begin when all slots share one numbering, [slots]."""
        counts = torch.tensor(self.classes)
        return counts.cumsum(dim=0) - counts


@dataclass(frozen=True)
class TextShape:
    vocabulary: int
    width: int
    dropout: float = 0.0


@dataclass(frozen=True)
class FineTunedShape:
    name: str
    revision: str
    files: dict[str, str]  # its configuration and tokeniser, as transformers saves them
    markers: list[str]
    opening: int  # the decoder's first token, or the mask token of a masked language model
    tied: bool = True  # whether output and input embeddings are tied, which T5's files do not say
    lora: dict[str, Any] | None = None
    dropout: float | None = None
    max_length: int = 0  # in tokens
    spacing: dict[str, bool] | None = None  # spacing rules, for a tokenizer that drops spaces
    continues: bool = False  # whether it was trained to continue a prompt that has no end token


def padded(texts: Sequence[Tokens], device: torch.device) -> tuple[Tensor, Tensor]:
    """The texts with end tokens, and the mask `real`, False at padding; both [texts, length]."""
    lengths = torch.tensor([len(text) for text in texts]).unsqueeze(1)
    places = torch.arange(int(lengths.max()) + 1)
    tokens, real = torch.full((len(texts), len(places)), END), places <= lengths
    tokens[places < lengths] = torch.from_numpy(np.fromiter(chain.from_iterable(texts), np.int64))
    return tokens.to(device), real.to(device)


def shifted(tokens: Tensor) -> Tensor:
    """The decoder's inputs for teacher forcing: `tokens` shifted right, [texts, length]."""
    return torch.nn.functional.pad(tokens[:, :-1], (1, 0), value=END)


def mirrored(values: Tensor, real: Tensor) -> Tensor:
    """Reverse each sequence of [texts, length, size], leaving its padding at the end."""
    positions = torch.arange(real.size(1), device=real.device)
    mirror = torch.where(real, real.sum(1, keepdim=True) - 1 - positions, positions)
    return by_parent(values, mirror)
