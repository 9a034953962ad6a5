"""The records that a student is taught on: the training table's, and mixtures of them.

A student that saw only the table's own combinations of facts fails on new ones, and most of all
on wider ones. The development inputs are never used, since they judge the student.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import Schema

_MOST_RECORDS = 6000  # the system writes each once, which takes a few minutes of one core
_RECORDS_PER_PAIR = 2  # so that a small job stays small
_DRAWS_PER_RECORD = 5  # a narrow table runs out of new combinations


def choose_records(table: Schema, training: Sequence[Facts], rng: random.Random) -> list[Facts]:
    """Distinct records, of which up to half are from `training` as they are."""
    count = min(_RECORDS_PER_PAIR * len(training), _MOST_RECORDS)
    shuffled = rng.sample(training, len(training))
    records = dict.fromkeys(islice(dict.fromkeys(shuffled), count // 2))
    for mixed in islice(_mixtures(table, training, rng), _DRAWS_PER_RECORD * count):
        if len(records) == count:
            break
        records[mixed] = None
    return [facts for facts in records if table.stated(facts)]


def _mixtures(table: Schema, training: Sequence[Facts], rng: random.Random) -> Iterator[Facts]:
    """Each takes every attribute whole from one of a few records, if any of them has it."""
    slots = defaultdict[str, list[int]](list)
    for at, slot in enumerate(table.slots):
        slots[slot.attribute].append(at)

    # An attribute that suits one dialogue act may make no sense in another.
    def act(facts: Facts) -> Facts:
        return tuple(facts[at] for at in slots.get(ACT, ()))

    by_act = defaultdict[Facts, list[Facts]](list)
    for facts in training:
        by_act[act(facts)].append(facts)

    while True:
        first = rng.choice(training)
        parents = [first, *rng.choices(by_act[act(first)], k=rng.randint(1, 2))]
        widens = rng.random() < 0.5
        mixed = list(first)
        for own in slots.values():
            values = [[parent[at] for at in own] for parent in parents]
            stated = [each for each in values if set(each) != {ABSENT}]
            if stated and (widens or values[0] in stated):
                for at, value in zip(own, rng.choice(stated), strict=True):
                    mixed[at] = value
        yield tuple(mixed)
