"""Names in each other's places, as in a book "by" its publisher."""

from collections.abc import Sequence
from itertools import combinations

from raygen.checkers.asking import Asking, together
from raygen.checkers.reading import Mention, Reading
from raygen.checkers.record import Fact

_DOUBTED = 0.6
_GAIN = 0.4  # in the probability of entailment
_CLEAR = 0.8
_MOST_NAMES = 6


def swapped_names(reading: Reading, sentences: Sequence[range]) -> Asking[list[Mention]]:
    """The names whose exchange makes a sentence follow from the row, when it did not before."""
    names = [each for each in reading.mentions if _is_name(reading, each)]
    facts = list(dict.fromkeys(each.fact for each in names))[:_MOST_NAMES]
    if not reading.record.subject or len(facts) < 2:
        return []
    named = [each for each in sentences if any(m.where.start in each for m in names)]
    judged = yield [(_premise(reading, facts, each), reading.quote(each)) for each in named]
    doubted = {
        s: j.entailment for s, j in zip(named, judged, strict=True) if j.entailment < _DOUBTED
    }
    # Both of two swapped names are out of place, so both are in doubted sentences.
    suspects = [
        m for m in names if m.fact in facts and reading.sentence_at(m.where.start) in doubted
    ]
    found = yield from together(
        [_best_exchange(reading, facts, suspects, *each) for each in doubted.items()]
    )
    return [mention for each in found for mention in each]


def _best_exchange(
    reading: Reading, facts: list[Fact], suspects: list[Mention], sentence: range, before: float
) -> Asking[list[Mention]]:
    here = sorted((m for m in suspects if m.where.start in sentence), key=lambda m: m.where.start)
    pairs = [
        pair
        for pair in combinations(dict.fromkeys(each.fact for each in suspects), 2)
        if any(each.fact in pair for each in here) and pair[0].column != pair[1].column
    ]
    premise = _premise(reading, facts, sentence)
    judged = yield [(premise, _exchanged(reading, sentence, here, pair)) for pair in pairs]
    after = {pair: each.entailment for pair, each in zip(pairs, judged, strict=True)}
    best = max(after, key=after.__getitem__, default=None)
    if best is None or after[best] < max(before + _GAIN, _CLEAR):
        return []
    return [mention for mention in here if mention.fact in best]


def _is_name(reading: Reading, mention: Mention) -> bool:
    fact, where = mention
    is_shared = any(m.where.start == where.start and m.fact != fact for m in reading.mentions)
    return fact.answer is None and fact.value[0].isupper() and not is_shared


def _premise(reading: Reading, names: list[Fact], sentence: range) -> str:
    facts = [*names, *reading.facts_in(sentence)]
    return reading.record.premise(fact for fact in facts if fact != reading.record.subject)


def _exchanged(
    reading: Reading, sentence: range, here: list[Mention], pair: tuple[Fact, Fact]
) -> str:
    (start, end), text = reading.extent(sentence), ""
    for fact, where in here:
        first, last = reading.extent(where)
        if fact in pair and first >= start:
            text += reading.text[start:first] + pair[1 - pair.index(fact)].core
            start = last
    return text + reading.text[start:end]
