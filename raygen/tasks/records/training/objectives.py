"""What each part of the records task is trained on, and at what size."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from raygen.config import PartSettings
from raygen.models import Shape
from raygen.models.shape import ABSENT
from raygen.tasks.finetuning import fine_tuning
from raygen.tasks.objectives import Likelihood, model_of, schedule
from raygen.tasks.records.speaker import markers, spell
from raygen.tasks.records.training.corpus import Corpus, Pair
from raygen.tasks.steps import Results
from raygen.training import Objective, Schedule

_MIN_EPOCHS = 6
_ENOUGH_OF_A_VALUE, _MAX_REPEATS = 40, 6  # in an epoch


def speaker(
    model: Callable[[Shape], Any], source: str, results: Results, settings: PartSettings
) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[source])
    table, plenty = corpus.codec.table, len(corpus.training) >= 3000
    shape = _shape(corpus, table.classes, settings, width=256 if plenty else 128)
    # Some pairs hide which value is placed, so that the speaker is ready for a new one.
    training = [
        pair if number % 5 else pair._replace(facts=table.for_listener(pair.facts))
        for number, pair in enumerate(_rare_repeated(corpus.training))
    ]
    if settings.pretrained:
        spelled = partial(spell, corpus.codec)
        return fine_tuning(settings, markers(corpus.codec), training, corpus.validation, spelled)
    objective = Likelihood(model_of(settings, model, shape), training, corpus.validation, True)
    return objective, schedule(len(training), settings, steps=2500, epochs=_MIN_EPOCHS)


def listener(
    model: Callable[[Shape], Any], source: str, results: Results, settings: PartSettings
) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[source])
    table = corpus.codec.table
    training, validation = (
        [pair._replace(facts=table.for_listener(pair.facts)) for pair in pairs]
        for pairs in (_rare_repeated(corpus.training), corpus.validation)
    )
    shape = _shape(corpus, table.listener_classes, settings, width=64)
    objective = Likelihood(model_of(settings, model, shape), training, validation)
    return objective, schedule(len(training), settings, steps=2000, epochs=_MIN_EPOCHS // 2)


def _rare_repeated(pairs: Sequence[Pair]) -> list[Pair]:
    """Repeat the pairs with a value that few texts state, which a model would else never learn."""
    counts = Counter(fact for pair in pairs for fact in enumerate(pair.facts))

    def repeats(pair: Pair) -> int:
        stated = (counts[slot, value] for slot, value in enumerate(pair.facts) if value != ABSENT)
        return min(max(_ENOUGH_OF_A_VALUE // min(stated, default=len(pairs)), 1), _MAX_REPEATS)

    return [pair for pair in pairs for _ in range(repeats(pair))]


def _shape(corpus: Corpus, classes: list[int], settings: PartSettings, *, width: int) -> Shape:
    dropout = 0.1 if len(corpus.training) >= 20000 else 0.3
    return Shape(
        classes, len(corpus.codec.vocabulary), **settings.sizes(width=width, dropout=dropout)
    )
