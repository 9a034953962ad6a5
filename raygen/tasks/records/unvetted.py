"""Check the claims of a speaker whose wordings were never vetted, as those of format 1 were not.

A text is judged with stand-ins for its copied values. Rows that share a clause then share the
question that is put to the entailment model, which answers it once.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from raygen.checkers.verdict import Span
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.checker import TextChecker, Written
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.notation import Value
from raygen.tasks.records.schema import PLACED

Text = tuple[Facts, Sequence[str]]  # its words have placeholders


def find_unsupported(
    codec: Codec, checker: TextChecker, texts: Sequence[Text]
) -> list[tuple[range, ...]]:
    """The stretches of each text's words that its facts do not support."""
    fillers = [_stand_ins(codec, facts) for facts, _ in texts]
    written = [
        Written.of(codec.text(words, own), values_of(codec, facts, own), {})
        for (facts, words), own in zip(texts, fillers, strict=True)
    ]
    distinct = list(dict.fromkeys(written))
    findings = dict(zip(distinct, checker.judge(distinct), strict=True))
    return [
        tuple(_words_in(codec, words, own, span) for span in findings[each][0].unsupported)
        for (_, words), own, each in zip(texts, fillers, written, strict=True)
    ]


def values_of(codec: Codec, facts: Facts, fillers: dict[int, str]) -> dict[str, Value]:
    """A row that `Codec.encode` would turn into these facts and fillers."""
    table, items = codec.table, defaultdict(list)
    for slot, own in zip(table.slots, table.audible(facts), strict=True):
        if own == PLACED and slot.placeholder is not None:
            items[slot.attribute].append(fillers[slot.placeholder])
        elif own != ABSENT:
            items[slot.attribute].append(slot.value(own))
    return {name: tuple(each) if each[1:] else each[0] for name, each in items.items()}


def _stand_ins(codec: Codec, facts: Facts) -> dict[int, str]:
    """Values from training, different for each placeholder where there are enough of them."""
    table, fillers = codec.table, dict[int, str]()
    for placeholder, at in enumerate(table.placed_slots):
        slot, attribute = table.slots[at], table.attributes[table.slots[at].attribute]
        if facts[at] >= slot.audible_classes:
            fillers[placeholder] = attribute.bending[facts[at] - slot.audible_classes]
        elif facts[at] == PLACED:
            known = (*attribute.habits.telltale, attribute.commonest, *attribute.habits.shared)
            unused = (v for v in known if v not in (*attribute.bending, *fillers.values()))
            fillers[placeholder] = next(filter(attribute.is_copied, unused), attribute.commonest)
    return fillers


def _words_in(codec: Codec, words: Sequence[str], fillers: dict[int, str], span: Span) -> range:
    ends = [len(codec.text(words[:at], fillers)) for at in range(len(words) + 1)]
    inside = [at for at, (a, b) in enumerate(pairwise(ends)) if a < span.end and b > span.start]
    return range(inside[0], inside[-1] + 1)
