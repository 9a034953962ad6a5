"""Check the claims of a model of format 1, which keeps no verdicts on its wordings.

A text is judged with stand-ins for its copied values. Rows that share a clause then share the
question that is put to the entailment model, which answers it once.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from raygen.checkers.verdict import Span
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.checking.checker import TextChecker, TextWithRow
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table.notation import Value
from raygen.tasks.records.table.schema import PLACED
from raygen.text.clauses import all_clauses
from raygen.text.language import ENGLISH, OTHER, language
from raygen.text.words import is_numeral

Text = tuple[Facts, Sequence[str]]  # its words have placeholders

_MOST_GRADES = 5  # a column with more values is not a scale
_SURE = 0.8  # how certain the listener must be to overrule the entailment model


def find_unsupported(
    checker: TextChecker, classifier: SlotClassifier, texts: Sequence[Text]
) -> list[tuple[range, ...]]:
    """The stretches of each text's words that its facts do not support."""
    codec = classifier.codec
    fillers = [_stand_ins(codec, facts) for facts, _ in texts]
    written = [
        TextWithRow.of(codec.text(words, own), values_of(codec, facts, own), {})
        for (facts, words), own in zip(texts, fillers, strict=True)
    ]
    distinct = list(dict.fromkeys(written))
    findings = dict(zip(distinct, checker.judge(distinct), strict=True))
    doubted = [
        [_words_in(codec, words, own, span) for span in findings[each][0].unsupported]
        for (_, words), own, each in zip(texts, fillers, written, strict=True)
    ]
    return [
        _without_set_phrases(classifier, text, claims) if claims else ()
        for text, claims in zip(texts, doubted, strict=True)
    ]


def _without_set_phrases(
    classifier: SlotClassifier, text: Text, claims: Sequence[range]
) -> tuple[range, ...]:
    """Pass a clause that is how the texts state a grade, as "needs no assembly" may be.

    The listener must predict that one fact from the clause alone, and from no other clause.
    """
    codec, table = classifier.codec, classifier.codec.table
    facts, words = table.for_listener(text[0]), text[1]
    clauses = all_clauses(words, language(ENGLISH if codec.english else OTHER))
    tokens = [codec.tokens(words[clause.start : clause.stop]) for clause in clauses]
    predictions = classifier.predict([(ABSENT,) * len(facts)] * len(clauses), tokens)
    stated = [[at for at, own in enumerate(each.facts) if own != ABSENT] for each in predictions]
    passed: set[int] = set()
    for clause, prediction, slots in zip(clauses, predictions, stated, strict=True):
        at, *others = slots or [0]
        slot = table.slots[at]
        is_grade = table.attributes[slot.attribute].is_graded and len(slot.worded) <= _MOST_GRADES
        alone = not others and sum(at in each for each in stated) == 1
        sure = prediction.facts[at] == facts[at] != ABSENT and prediction.confidence >= _SURE
        if is_grade and alone and sure and not any(is_numeral(words[each]) for each in clause):
            passed.update(clause)
    return tuple(claim for claim in claims if not passed.issuperset(claim))


def values_of(codec: Codec, facts: Facts, fillers: dict[int, str]) -> dict[str, Value]:
    """A row that `Codec.encode` would turn into these facts and fillers."""
    table, items = codec.table, defaultdict(list)
    for slot, own in zip(table.slots, table.for_listener(facts), strict=True):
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
        if facts[at] >= slot.listener_classes:
            fillers[placeholder] = attribute.context_sensitive[facts[at] - slot.listener_classes]
        elif facts[at] == PLACED:
            statistics = attribute.statistics
            taken = (*attribute.context_sensitive, *fillers.values())
            known = (*statistics.unambiguous, attribute.commonest, *statistics.shared)
            unused = (value for value in known if value not in taken)
            fillers[placeholder] = next(filter(attribute.is_copied, unused), attribute.commonest)
    return fillers


def _words_in(codec: Codec, words: Sequence[str], fillers: dict[int, str], span: Span) -> range:
    ends = [len(codec.text(words[:at], fillers)) for at in range(len(words) + 1)]
    inside = [at for at, (a, b) in enumerate(pairwise(ends)) if a < span.end and b > span.start]
    return range(inside[0], inside[-1] + 1)
