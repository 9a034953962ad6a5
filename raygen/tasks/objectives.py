"""Training by likelihood, for as long as the amount of data calls for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from raygen.config import PartSettings
from raygen.decoding.interfaces import Tokens
from raygen.models.plugins import import_class
from raygen.training import Schedule

Pair = tuple[Any, Tokens]  # an input as its model takes it, and a text

_MAX_EPOCHS = 60


@dataclass
class Likelihood:
    """The model's own loss, for each token of the text or for each text."""

    model: Any
    training: Sequence[Pair]
    validation: Sequence[Pair]
    per_token: bool = False
    length: Callable[[Pair], int] = lambda pair: len(pair[1])

    def loss(self, examples: Sequence[Pair], device: torch.device) -> tuple[Tensor, int]:
        inputs, texts = zip(*examples, strict=True)
        count = len(texts) + (sum(map(len, texts)) if self.per_token else 0)
        return self.model.loss(inputs, texts), count


def schedule(pairs: int, settings: PartSettings, *, steps: int, epochs: int) -> Schedule:
    """About `steps` updates, in at least `epochs` passes."""
    batch_size = settings.batch_size or (64 if pairs >= 10000 else 32 if pairs >= 1000 else 16)
    epochs = min(max(math.ceil(steps * batch_size / pairs), epochs), _MAX_EPOCHS)
    return Schedule(settings.epochs or epochs, batch_size, settings.learning_rate or 0.003)


def model_of(settings: PartSettings, usual: Any, shape: Any) -> Any:
    """A new model of the usual class, or of the user's own if the settings name one."""
    return (import_class(settings.class_) if settings.class_ else usual)(shape)
