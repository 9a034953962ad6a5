"""Faults that show in the words alone. Entailment models are poor at names and numbers."""

from collections.abc import Iterator
from itertools import takewhile

from raygen.checkers.quantities import comparison, is_unit_alone, units_beside, units_in, units_of
from raygen.checkers.reading import Mention, Reading
from raygen.checkers.record import Fact, Hints
from raygen.checkers.statements import column_words
from raygen.checkers.terms import content, terms
from raygen.checkers.wording import Wording

_USUAL_SCALES = ("5", "10", "100")
_MINUS = ("-", "\u2212", "–", "minus")
_LIMITS = frozenset(["max", "maximum", "min", "minimum", "limit"])


def stray_numbers(reading: Reading, wording: Wording) -> list[int]:
    """The places of numbers that are in none of the row's values or columns."""
    facts = reading.record.everything
    known = {term.word for fact in facts for term in terms(f"{fact.column} {fact.value}")}
    return [
        at
        for at, term in enumerate(reading.terms)
        if term.is_number
        and term.word not in known
        and term.text.lower() != "one"  # more often a pronoun
        and at not in reading.mentioned
        and at not in wording.trusted
        and not _is_unstated_scale(reading, at)
    ]


def _is_unstated_scale(reading: Reading, at: int) -> bool:
    """The 5 of "4.5 out of 5", where the row has 4.5 alone."""
    words = [term.word for term in reading.terms[max(at - 2, 0) : at]]
    score = at - (3 if words == ["out", "of"] else 2 if words[-1:] == ["/"] else 0)
    return reading.terms[at].word in _USUAL_SCALES and any(
        mention.where == range(score, score + 1) for mention in reading.mentions
    )


def lacks_number(reading: Reading, fact: Fact) -> bool:
    """No paraphrase stands in for a number, except for none and one."""
    numbers = [term.word for term in terms(fact.core) if term.is_number]
    said = {term.word for term in reading.terms}
    return reading.is_english and bool(numbers) and numbers[0] not in {"0", "1", *said}


def misstated_quantities(reading: Reading, wording: Wording) -> Iterator[Mention]:
    """Numbers of the row with another unit, another comparison, or another column's name."""
    for fact, where in reading.mentions:
        rivals = [each.fact for each in reading.mentions if each.where == where]
        if all(_is_misstated(reading, wording, rival, where) for rival in rivals):
            yield Mention(fact, where)


def _is_misstated(reading: Reading, wording: Wording, fact: Fact, where: range) -> bool:
    numbers = [at for at in where if reading.terms[at].is_number]
    held = next((term for term in terms(fact.value) if term.is_number), None)
    if not numbers or held is None or fact == reading.record.subject:
        return False
    said = comparison(reading.text, reading.terms[numbers[0]])
    own = comparison(fact.value, held)
    if said and own and said != own:
        return True
    if wording.is_trusted(reading.clause_at(where.start)):
        return False
    if said and not own and not fact.column_stems & _LIMITS:
        return True
    before = {term.word for term in reading.terms[max(numbers[0] - 2, 0) : numbers[0]]}
    if fact.value[0] in _MINUS and held.start == 1 and before.isdisjoint(_MINUS):
        return True
    return _has_other_unit(reading, fact, numbers, wording.hints) or _counts_another(
        reading, fact, where
    )


def _has_other_unit(reading: Reading, fact: Fact, numbers: list[int], hints: Hints) -> bool:
    """A unit is wrong only where the row, or the table's wording, has another for that measure."""
    own = units_in([fact.value, column_words(fact.column)])
    shared = units_in(f.value for f in reading.record.facts if is_unit_alone(f.value))
    for at in (place for number in numbers for place in units_beside(reading.terms, number)):
        said = units_of(reading.terms[at])
        measures = {unit.measures for unit in said}
        for known in (own, shared, units_in(hints.units)):
            if rivals := {unit for unit in known if unit.measures in measures}:
                if not rivals & said:
                    return True
                break
    return False


def _counts_another(reading: Reading, fact: Fact, where: range) -> bool:
    """As in "2 bedrooms", where 2 is the number of bathrooms."""
    after = (term for term in reading.terms[where.stop : where.stop + 4] if term.word != "-")
    noun = {term.stem for term in takewhile(lambda t: t.is_content and not t.is_number, after)}
    if not reading.terms[where.stop - 1].is_number:
        return False
    own = len(noun & fact.column_stems)
    return any(
        len(noun & other.column_stems) > own
        and not noun & {term.stem for term in content(fact.value)}
        for other in reading.record.facts
        if other.value != fact.value and any(term.is_number for term in terms(other.value))
    )


def extended_names(reading: Reading, wording: Wording) -> Iterator[Mention]:
    """Names with a further capitalised word, as in "The Mill House" for "The Mill"."""
    for fact, where in reading.mentions if reading.is_english else ():
        if not fact.value[0].isupper() or not reading.terms[where.stop - 1].text[0].isupper():
            continue
        sentence = reading.sentence_at(where.start)
        for at in (where.start - 1, where.stop):
            is_new = at in wording.claims or (at == where.stop and at not in wording.accounted_for)
            if at in sentence and is_new and wording.is_name(at):
                yield Mention(fact, range(min(at, where.start), max(at + 1, where.stop)))


def repeats_a_fact(reading: Reading, wording: Wording) -> bool:
    """Whether some clause states facts that were all stated before, and says nothing else."""
    said: dict[Fact, int] = {}
    others = wording.claims | wording.praise | wording.advice
    for clause in reading.clauses:
        here = [each for each in reading.mentions if each.where.start in clause]
        facts = [each for each in here if each.fact != reading.record.subject]
        # Two columns may have one value, which is then said twice.
        old = [said.get(f, 0) >= sum(each.where == w for each in here) for f, w in facts]
        says_more = not others.isdisjoint(clause)
        if old and all(old) and not says_more and not _only_refers(reading, clause, facts):
            return True
        for fact, _ in facts:
            said[fact] = said.get(fact, 0) + 1
    return False


def _only_refers(reading: Reading, clause: range, facts: list[Mention]) -> bool:
    """As "this shirt" does, at the start of a sentence that goes on to say something of it."""
    before = reading.terms[max(facts[0].where.start - 1, 0)].word
    return before in ("the", "this", "these") and clause != reading.sentence_at(clause.start)
