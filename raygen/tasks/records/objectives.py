"""What each part of the records task is trained on, and at what size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from raygen.config import PartSettings
from raygen.models import AttributeListener, Shape
from raygen.models.shape import ABSENT
from raygen.tasks.records.corpus import Corpus, Pair
from raygen.tasks.records.schema import PLACED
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


class Attested(Likelihood):
    """Trains a listener to hear what a text says, from rows that hold more than their text does.

    A row's label is taken to come from the text's statement if there is one, and by chance if
    there is none. Silence then explains any label a little, and a value is heard only on evidence.
    So the listener learns "not stated" even for a column that is never empty.
    """

    _SLIPS = 0.02  # the share of statements that disagree with their row
    _DISCOUNT = 0.9  # breaks the tie between silence and an even guess

    def __init__(
        self, model: AttributeListener, training: Sequence[Pair], validation: Sequence[Pair]
    ) -> None:
        super().__init__(model, training, validation)
        labels = torch.tensor([pair.facts for pair in training]).T  # [slots, pairs]
        counts = torch.zeros(model.no_class.shape).scatter_add(1, labels, torch.ones(labels.shape))
        counts[:, : PLACED + 1] = 0
        values = (counts > 0).sum(dim=1, keepdim=True)
        self._chance = 1 / (values.squeeze(1) + 1).clamp(min=2)  # [slots]
        # Weighted to be equally common, or silence would be heard as the commonest value.
        mean = counts.sum(dim=1, keepdim=True) / values.clamp(min=1)
        self._weights = torch.where(counts > 0, (mean / counts).clamp(0.2, 3), 1.0)

    def loss(self, examples: Sequence[Pair], device: torch.device) -> tuple[Tensor, int]:
        inputs, texts = zip(*examples, strict=True)
        labels = torch.tensor(inputs, device=device)  # [texts, slots]
        reading = self.model.read(texts)  # [texts, slots, classes]
        silent, has_value = reading[:, :, ABSENT].exp(), labels != ABSENT
        agreeing = reading.gather(2, labels.unsqueeze(2)).squeeze(2)
        by_chance = (silent + self._SLIPS * (1 - silent)) * self._chance.to(device)
        attested = (self._DISCOUNT * agreeing.exp() * has_value + by_chance).log()
        # Which value it is, if any: without this, a listener that starts deaf stays deaf.
        which = (agreeing - reading[:, :, ABSENT + 1 :].logsumexp(dim=2)) * has_value
        weights = self._weights.to(device).gather(1, labels.T).T
        return -(weights * (attested + which)).sum(), len(texts)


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
    return objective, _schedule(len(training), settings, steps=3500, epochs=_MIN_EPOCHS)


def listener(
    model: Callable[[Shape], Any],
    objective: Callable[..., Objective],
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
    return objective(model(shape), training, validation), schedule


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
