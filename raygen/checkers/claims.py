"""Does the row support what a clause says beyond the values that it repeats?"""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

from raygen.checkers.asking import Asking, together
from raygen.checkers.reading import Reading
from raygen.checkers.record import Fact
from raygen.checkers.statements import statement
from raygen.checkers.terms import content
from raygen.checkers.topics import is_praise, topic_by_words
from raygen.checkers.wording import Wording
from raygen.text.articles import takes_an

SUPPORTED = 0.5
SUPPORTED_BY_ANY = 0.9  # a fact that the clause does not mention has to be clearer
_CONCEIVABLE = 0.2
_RESTATED = 0.3
_PARAPHRASE_WORDS = 3
_COLUMN_WORDS = 2
_PARTICIPLE = re.compile(r"(?!hand)\w+(?:ed|ing)|born")
_PREPOSITIONS = frozenset(["in", "at", "on", "by", "for", "to"])


def unsupported_words(
    reading: Reading, wording: Wording, clause: range, paraphrased: Sequence[Fact]
) -> Asking[list[int]]:
    """The places of the clause's words that claim what the row does not hold."""
    reordered = {term.stem for fact in paraphrased for term in content(fact.value)}
    claims = [at for at in wording.claims_in(clause) if reading.terms[at].stem not in reordered]
    if not claims or _are_paraphrases(reading, claims, len(paraphrased)):
        return []
    if (yield from _follows(reading, wording, clause, paraphrased)):
        return []
    if (yield from _names_a_column(reading, clause, claims)):
        return []
    pieces = [each for each in _between_values(reading, clause) if not set(each).isdisjoint(claims)]
    praising = yield from together([_is_praise(reading, wording, each) for each in pieces])
    excused = {at for piece, holds in zip(pieces, praising, strict=True) if holds for at in piece}
    claims = [at for at in claims if at not in excused]
    kinds = yield from together([_names_its_kind(reading, at) for at in claims])
    return [at for at, is_kind in zip(claims, kinds, strict=True) if not is_kind]


def _follows(
    reading: Reading, wording: Wording, clause: range, paraphrased: Sequence[Fact]
) -> Asking[bool]:
    """The premise holds only the facts in question: from a long one, too much seems to follow."""
    record, hypothesis = reading.record, _without_praise(reading, wording, reading.trimmed(clause))
    own = [*reading.facts_in(clause), *paraphrased, *_sharing_a_word(reading, clause)]
    nearby = [*own, *reading.facts_in(reading.sentence_at(clause.start))]
    for premise in dict.fromkeys(record.premise(each) for each in (own, nearby) if each):
        [judged] = yield [(premise, hypothesis)]
        if judged.entailment >= SUPPORTED:
            return True
    others = [fact for fact in record.facts if fact not in nearby]
    if len(others) > 2:
        # What does not follow even from the whole row is spared a question for each fact.
        [judged] = yield [(record.premise(record.facts), hypothesis)]
        others = others if judged.entailment >= _CONCEIVABLE else []
    judgements = yield [(record.premise([*own, fact]), hypothesis) for fact in others]
    return any(each.entailment >= SUPPORTED_BY_ANY for each in judgements)


def _between_values(reading: Reading, clause: range) -> list[range]:
    runs = groupby(reading.trimmed(clause), key=reading.mentioned.__contains__)
    pieces = (list(run) for is_value, run in runs if not is_value)
    return [range(piece[0], piece[-1] + 1) for piece in pieces]


def _is_praise(reading: Reading, wording: Wording, piece: range) -> Asking[bool]:
    if any(reading.terms[at].is_number or wording.is_name(at) for at in piece):
        return False
    # A word just before a value describes it, as "vintage" does in "vintage red coat".
    if piece.stop in reading.mentioned and piece.stop - 1 in wording.claims:
        return False
    return (yield from is_praise(_without_praise(reading, wording, piece)))


def _names_its_kind(reading: Reading, at: int) -> Asking[bool]:
    """A table of cars seldom has a column that says "car", but its columns together imply it."""
    term, record = reading.terms[at], reading.record
    before = takewhile(
        lambda place: reading.terms[place].is_content or reading.terms[place].word == "-",
        range(at - 1, -1, -1),
    )
    start = min(before, default=at) - 1
    if start < 0 or reading.terms[start].word not in ("a", "an", "the", "this", "these", "our"):
        return False
    if any(each.is_content for each in reading.terms[at + 1 : at + 2]):
        return False
    article = "an" if takes_an(term.word) else "a"
    premise = record.premise(fact for fact in record.facts if fact.required)
    [judged] = yield [(premise, f"{record.name or 'It'} is {article} {term.word}.")]
    return judged.entailment >= SUPPORTED_BY_ANY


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
        if whole.entailment >= SUPPORTED and all(_is_verb_of(reading, at, fact) for at in claims):
            return True
    return False


def _is_verb_of(reading: Reading, at: int, fact: Fact) -> bool:
    """As in "registered in 2019" and "is painted red", where the value is the row's."""
    word, *following = (term.word for term in reading.terms[at : at + 2])
    if not _PARTICIPLE.fullmatch(word) or topic_by_words(word):
        return False
    starts = {where.start - at for where in reading.mentions_of(fact)}
    if _PREPOSITIONS.isdisjoint(following):
        return at > 0 and reading.terms[at - 1].word in ("is", "are") and 1 in starts
    return not starts.isdisjoint((2, 3))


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
