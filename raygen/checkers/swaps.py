"""Find two names that are swapped, as in a book that is said to be "by" its publisher."""

from collections.abc import Sequence
from itertools import combinations

from raygen.checkers.asking import Asking, together
from raygen.checkers.parsing import FactMention, ParsedText
from raygen.checkers.row import Fact

# Probabilities of entailment, chosen on the development half of WebNLG.
_DOUBTED = 0.6  # a sentence that is likelier than this is right as it stands
_CLEAR = 0.8  # with two names exchanged, it must be clearly likelier than that
_MAX_NAMES = 6  # the queries grow with the square of the number of names


def swapped_names(parsed: ParsedText, sentences: Sequence[range]) -> Asking[list[FactMention]]:
    """The names whose exchange makes a sentence follow from the row, when it did not before."""
    names = [each for each in parsed.mentions if _is_name(parsed, each)]
    facts = list(dict.fromkeys(each.fact for each in names))[:_MAX_NAMES]
    if not parsed.row.subject or len(facts) < 2:
        return []
    named = [each for each in sentences if any(m.where.start in each for m in names)]
    judged = yield [(_premise(parsed, facts, each), parsed.quote(each)) for each in named]
    doubted = [s for s, each in zip(named, judged, strict=True) if each.entailment < _DOUBTED]
    # Both of two swapped names are out of place, so both are in doubted sentences.
    suspects = [
        m for m in names if m.fact in facts and parsed.sentence_at(m.where.start) in doubted
    ]
    found = yield from together([_best_exchange(parsed, facts, suspects, s) for s in doubted])
    return [mention for each in found for mention in each]


def _best_exchange(
    parsed: ParsedText,
    facts: list[Fact],
    suspects: list[FactMention],
    sentence: range,
) -> Asking[list[FactMention]]:
    here = sorted((m for m in suspects if m.where.start in sentence), key=lambda m: m.where.start)
    pairs = [
        pair
        for pair in combinations(dict.fromkeys(each.fact for each in suspects), 2)
        if any(each.fact in pair for each in here) and pair[0].column != pair[1].column
    ]
    premise = _premise(parsed, facts, sentence)
    judged = yield [(premise, _exchanged(parsed, sentence, here, pair)) for pair in pairs]
    after = {pair: each.entailment for pair, each in zip(pairs, judged, strict=True)}
    best = max(after, key=after.__getitem__, default=None)
    if best is None or after[best] < _CLEAR:
        return []
    return [mention for mention in here if mention.fact in best]


def _is_name(parsed: ParsedText, mention: FactMention) -> bool:
    fact, where = mention
    is_shared = any(m.where.start == where.start and m.fact != fact for m in parsed.mentions)
    return fact.answer is None and fact.value[0].isupper() and not is_shared


def _premise(parsed: ParsedText, names: list[Fact], sentence: range) -> str:
    facts = [*names, *parsed.facts_in(sentence)]
    return parsed.row.premise(fact for fact in facts if fact != parsed.row.subject)


def _exchanged(
    parsed: ParsedText, sentence: range, here: list[FactMention], pair: tuple[Fact, Fact]
) -> str:
    (start, end), text = parsed.extent(sentence), ""
    for fact, where in here:
        first, last = parsed.extent(where)
        if fact in pair and first >= start:
            text += parsed.text[start:first] + pair[1 - pair.index(fact)].core
            start = last
    return text + parsed.text[start:end]
