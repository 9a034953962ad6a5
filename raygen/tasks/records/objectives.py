"""What each part of the records task is trained on, and at what size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from raygen.config import PartSettings
from raygen.models import Shape
from raygen.tasks.records.corpus import Corpus, Pair
from raygen.tasks.steps import Results
from raygen.training import Objective, Schedule

_MIN_EPOCHS, _MAX_EPOCHS = 6, 60


@dataclass
class Likelihood:
    """The model's own loss, for each token of the text or for each text."""

    model: Any
    training: Sequence[Pair]
    validation: Sequence[Pair]
    per_token: bool = False

    def length(self, example: Pair) -> int:
        return len(example.tokens)

    def loss(self, examples: Sequence[Pair], device: torch.device) -> tuple[Tensor, int]:
        inputs, texts = zip(*examples, strict=True)
        count = len(texts) + (sum(map(len, texts)) if self.per_token else 0)
        return self.model.loss(inputs, texts), count


def speaker(
    model: Callable[[Shape], Any], source: str, results: Results, settings: PartSettings
) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[source])
    table, plenty = corpus.codec.table, len(corpus.training) >= 3000
    shape = _shape(corpus, table.classes, settings, width=256 if plenty else 128)
    # Some pairs hide which value is placed, so that the speaker is ready for a new one.
    training = [
        pair if number % 5 else pair._replace(facts=table.audible(pair.facts))
        for number, pair in enumerate(corpus.training)
    ]
    objective = Likelihood(model(shape), training, corpus.validation, per_token=True)
    return objective, _schedule(len(training), settings, steps=2500, epochs=_MIN_EPOCHS)


def listener(
    model: Callable[[Shape], Any],
    source: str,
    results: Results,
    settings: PartSettings,
) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[source])
    table = corpus.codec.table
    training, validation = (
        [pair._replace(facts=table.audible(pair.facts)) for pair in pairs]
        for pairs in (corpus.training, corpus.validation)
    )
    shape = _shape(corpus, table.audible_classes, settings, width=64)
    schedule = _schedule(len(training), settings, steps=2000, epochs=_MIN_EPOCHS // 2)
    return Likelihood(model(shape), training, validation), schedule


def _shape(corpus: Corpus, classes: list[int], settings: PartSettings, *, width: int) -> Shape:
    dropout = 0.1 if len(corpus.training) >= 20000 else 0.3
    return Shape(
        classes=classes,
        vocabulary=len(corpus.codec.vocabulary),
        width=settings.width or width,
        dropout=dropout if settings.dropout is None else settings.dropout,
    )


def _schedule(pairs: int, settings: PartSettings, *, steps: int, epochs: int) -> Schedule:
    """About `steps` updates, in at least `epochs` passes."""
    batch_size = settings.batch_size or (64 if pairs >= 10000 else 32 if pairs >= 1000 else 16)
    epochs = min(max(math.ceil(steps * batch_size / pairs), epochs), _MAX_EPOCHS)
    return Schedule(settings.epochs or epochs, batch_size, settings.learning_rate or 0.003)
