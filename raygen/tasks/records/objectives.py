"""What each part of the records task is trained on, and at what size."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from raygen.config import PartSettings
from raygen.models import Shape
from raygen.models.shape import ABSENT
from raygen.tasks.records.corpus import Corpus, Pair
from raygen.tasks.steps import Results
from raygen.training import Objective, Schedule

_MIN_EPOCHS, _MAX_EPOCHS = 6, 60
_ENOUGH_OF_A_VALUE, _MAX_REPEATS = 40, 6  # in an epoch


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
        for number, pair in enumerate(_rare_repeated(corpus.training))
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
        for pairs in (_rare_repeated(corpus.training), corpus.validation)
    )
    shape = _shape(corpus, table.audible_classes, settings, width=64)
    schedule = _schedule(len(training), settings, steps=2000, epochs=_MIN_EPOCHS // 2)
    return Likelihood(model(shape), training, validation), schedule


def _rare_repeated(pairs: Sequence[Pair]) -> list[Pair]:
    """Or a model would never learn a value that only a few texts state."""
    counts = Counter(fact for pair in pairs for fact in enumerate(pair.facts))

    def repeats(pair: Pair) -> int:
        stated = (counts[slot, value] for slot, value in enumerate(pair.facts) if value != ABSENT)
        return min(max(_ENOUGH_OF_A_VALUE // min(stated, default=len(pairs)), 1), _MAX_REPEATS)

    return [pair for pair in pairs for _ in range(repeats(pair))]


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
