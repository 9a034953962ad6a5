"""A pretrained model as the speaker of any task, which only has to give its pairs as text."""

import logging
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from raygen.config import PartSettings
from raygen.errors import BadRow, Refused, require_extra
from raygen.tasks.objectives import Likelihood, Pair
from raygen.training import Objective, Schedule

log = logging.getLogger(__name__)

T = TypeVar("T")
Spelled = tuple[str, Sequence[str | int]]  # a prompt, and its text with markers

_MOST_VALIDATION_PAIRS = 256
_MOST_SPACING_TEXTS = 5000
_BATCH_SIZE = 16
_EPOCHS = 3


class ForcedText(str):
    """A piece of a text that the search forces, and that is taken out before the rest is read."""


def pinned(settings: PartSettings) -> PartSettings:
    """The settings with the model's current revision, so that a newer one is trained again."""
    if settings.pretrained is None:
        return settings
    require_extra("pretrained")
    from raygen.models.pretrained.checkpoint import Checkpoint

    found = Checkpoint.find(settings.pretrained, settings.revision)
    return settings.updated({"pretrained": found.name, "revision": found.revision})


def fine_tuning(
    settings: PartSettings,
    markers: Sequence[str],
    training: Sequence[T],
    validation: Sequence[T],
    spell: Callable[[T], Spelled],
) -> tuple[Objective, Schedule]:
    """`markers` has a word for each of the task's first tokens."""
    from raygen.models.pretrained.checkpoint import Checkpoint
    from raygen.models.pretrained.finetuned import FineTuned

    assert settings.pretrained
    assert settings.revision
    model = FineTuned.of(
        Checkpoint(settings.pretrained, settings.revision),
        markers,
        lora=settings.lora and settings.lora.model_dump(),
        dropout=settings.dropout,
    )
    pairs, held_out = (
        _encoded(model, [spell(each) for each in _some(examples, most)])
        for examples, most in ((training, settings.pairs), (validation, _MOST_VALIDATION_PAIRS))
    )
    model.limit_to(max(len(text) for _, text in pairs) + 10)
    texts = (spell(each)[1] for each in _some(training, _MOST_SPACING_TEXTS))
    model.space_as([piece for piece in text if not isinstance(piece, ForcedText)] for text in texts)
    objective = Likelihood(model, pairs, held_out, True, lambda pair: sum(map(len, pair)))
    learning_rate = settings.learning_rate or (5e-4 if settings.lora else 2e-4)
    batch_size = settings.batch_size or _BATCH_SIZE
    return objective, Schedule(settings.epochs or _EPOCHS, batch_size, learning_rate, large=True)


def _some(examples: Sequence[T], most: int | None) -> Sequence[T]:
    return random.Random(0).sample(examples, most) if most and most < len(examples) else examples


def _encoded(model: Any, spelled: Sequence[Spelled]) -> list[Pair]:
    pairs = []
    for prompt, pieces in spelled:
        with suppress(BadRow):
            pair = model.prompt(prompt), model.tokens(pieces)
            pairs += [pair] * model.fits(pair[0], len(pair[1]) + 1)
    if not pairs:
        raise Refused("every pair is longer than the pretrained model can read")
    if len(pairs) < len(spelled):
        log.warning("Left out %d pairs, too long for the model", len(spelled) - len(pairs))
    return pairs
