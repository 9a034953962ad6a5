"""Make the speaker's targets: each cut text, joined with plain sentences for its other facts."""

import math
import random
from collections.abc import Sequence

from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.cues import FactsWords

# The facts that a text states, its words, and the facts that are to be stated plainly beside it.
CutPair = tuple[Facts, list[str], Facts]

_ENOUGH_PAIRS = 1500  # for a speaker to see every combination of empty cells and noun forms
_MAX_COPIES = 10  # of one pair, so that a tiny table still trains quickly
_DROPOUT = 0.15  # how often a plain fact, or the cut text, is left out, as new rows will lack some


def with_plain_sentences(
    codec: Codec, pairs: Sequence[CutPair], rng: random.Random
) -> list[FactsWords]:
    plain, table = codec.plain, codec.table
    if plain is None or not (plain.attributes or plain.values):
        return [(facts, words) for facts, words, _ in pairs]
    copies = min(math.ceil(_ENOUGH_PAIRS / len(pairs)), _MAX_COPIES) if plain.opens else 1
    joined = []
    for facts, words, beside in list(pairs) * copies:
        if plain.opens and words and rng.random() < _DROPOUT:
            facts, words = (ABSENT,) * len(facts), []
        varied = list(beside)
        for at, slot in enumerate(table.slots):
            if slot.attribute != plain.subject and rng.random() < _DROPOUT:
                varied[at] = ABSENT
            elif slot.language and varied[at] != ABSENT and not words:
                # New rows will have plurals and genders that the training rows did not.
                varied[at] = slot.listener_classes + rng.randrange(len(slot.context_sensitive))
        opening, rest = plain.sentences(table, tuple(varied))
        if said := [*opening, *words, *rest]:
            joined.append((tuple(map(max, facts, varied)), said))
    return joined
