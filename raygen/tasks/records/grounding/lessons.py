"""Join each cut text with the plain sentences for its other facts, as the speaker is to say it."""

import math
import random
from collections.abc import Sequence

from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.sentences import Worded

# The facts that a text states, its words, and the facts that are to be stated plainly beside it.
Lesson = tuple[Facts, list[str], Facts]

_ENOUGH_PAIRS = 1500  # for a speaker to meet every combination of empty cells and forms
_MOST_COPIES = 10
_EMPTY = 0.15  # how often a plainly stated fact is left out, and the text beside them


def with_plain_sentences(
    codec: Codec, lessons: Sequence[Lesson], rng: random.Random
) -> list[Worded]:
    plain, table = codec.plain, codec.table
    if plain is None or not (plain.attributes or plain.values):
        return [(facts, words) for facts, words, _ in lessons]
    copies = min(math.ceil(_ENOUGH_PAIRS / len(lessons)), _MOST_COPIES) if plain.opens else 1
    pairs = []
    for facts, words, beside in list(lessons) * copies:
        if plain.opens and words and rng.random() < _EMPTY:
            facts, words = (ABSENT,) * len(facts), []
        beside = _varied(codec, beside, rng, any_form=not words)
        opening, rest = plain.sentences(table, beside)
        if said := [*opening, *words, *rest]:
            pairs.append((tuple(map(max, facts, beside)), said))
    return pairs


def _varied(codec: Codec, facts: Facts, rng: random.Random, *, any_form: bool) -> Facts:
    """New rows will have empty cells and plurals where training's rows had none."""
    assert codec.plain
    varied = []
    for slot, own in zip(codec.table.slots, facts, strict=True):
        if slot.attribute != codec.plain.subject and rng.random() < _EMPTY:
            own = ABSENT
        elif slot.language and own != ABSENT and any_form:
            own = slot.audible_classes + rng.randrange(len(slot.bending))
        varied.append(own)
    return tuple(varied)
