"""Does the row support what a clause says beyond the values that it repeats?"""

from collections.abc import Sequence
from itertools import pairwise

from raygen.checkers.asking import Asking
from raygen.checkers.reading import Reading
from raygen.checkers.record import Fact
from raygen.checkers.statements import statement
from raygen.checkers.terms import content
from raygen.checkers.topics import is_praise
from raygen.checkers.wording import Wording

SUPPORTED = 0.5
SUPPORTED_BY_ANY = 0.9  # a fact that the clause does not mention has to be clearer
_RESTATED = 0.3
_PARAPHRASE_WORDS = 3
_COLUMN_WORDS = 2


def is_supported(
    reading: Reading, wording: Wording, clause: range, paraphrased: Sequence[Fact]
) -> Asking[bool]:
    """The premise holds only the facts in question: with a long one, anything follows."""
    claims, record = wording.claims_in(clause), reading.record
    if _are_paraphrases(reading, claims, len(paraphrased)):
        return True
    hypothesis = _without_praise(reading, wording, reading.trimmed(clause))
    own = [*reading.facts_in(clause), *paraphrased, *_sharing_a_word(reading, clause)]
    nearby = [*own, *reading.facts_in(reading.sentence_at(clause.start))]
    for premise in dict.fromkeys(record.premise(each) for each in (own, nearby) if each):
        [judged] = yield [(premise, hypothesis)]
        if judged.entailment >= SUPPORTED:
            return True
    if (yield from _names_a_column(reading, clause, claims)):
        return True
    is_specific = any(reading.terms[at].is_number or wording.is_name(at) for at in clause)
    if not (own or is_specific) and (yield from is_praise(hypothesis)):
        return True
    others = [fact for fact in record.facts if fact not in nearby]
    judgements = yield [(record.premise([*own, fact]), hypothesis) for fact in others]
    return any(each.entailment >= SUPPORTED_BY_ANY for each in judgements)


def restates(
    reading: Reading, wording: Wording, clause: range, paraphrased: Sequence[Fact], fact: Fact
) -> Asking[bool]:
    """Whether a clause comes to follow from the row when this fact is added."""
    own = [*reading.facts_in(clause), *paraphrased]
    hypothesis = _without_praise(reading, wording, reading.trimmed(clause))
    premises = [reading.record.premise(facts) for facts in (own, [*own, fact]) if facts]
    *without, given = yield [(premise, hypothesis) for premise in premises]
    return given.entailment - sum(each.entailment for each in without) >= _RESTATED


def _names_a_column(reading: Reading, clause: range, claims: Sequence[int]) -> Asking[bool]:
    """Whether the words say what a repeated value is, as "born" does of a date of birth.

    Then the fact follows from the clause with them, and not without them.
    """
    if len(claims) > _COLUMN_WORDS:
        return False
    kept = reading.trimmed(clause)
    without = " ".join(reading.terms[at].text for at in kept if at not in claims)
    for fact in reading.facts_in(clause):
        said = statement(None, fact.column, fact.value)
        whole, rest = yield [(reading.quote(kept), said), (without, said)]
        if whole.entailment - rest.entailment >= SUPPORTED:
            return True
    return False


def _are_paraphrases(reading: Reading, claims: Sequence[int], facts: int) -> bool:
    """Whether there are no more phrases than the facts that the clause puts in other words."""
    phrases = 1 + sum(
        any(term.is_content for term in reading.terms[last + 1 : at])
        for last, at in pairwise(claims)
    )
    return phrases <= facts and len(claims) <= _PARAPHRASE_WORDS * facts


def _sharing_a_word(reading: Reading, clause: range) -> list[Fact]:
    said = {reading.terms[at].stem for at in clause if at not in reading.mentioned}
    return [
        fact
        for fact in reading.record.facts
        if said & (fact.column_stems | {term.stem for term in content(fact.value)})
    ]


def _without_praise(reading: Reading, wording: Wording, clause: range) -> str:
    """No row entails "a lovely shade", so praise that describes the next word is left out."""
    terms, text = reading.terms, reading.quote(clause)
    start = terms[clause.start].start
    for at in reversed(clause[:-1]):
        if at in wording.praise and terms[at + 1].is_content:
            text = text[: terms[at].start - start] + text[terms[at + 1].start - start :]
    return text
