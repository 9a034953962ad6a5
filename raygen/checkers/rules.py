"""Faults that are found by rule. Entailment models are poor at names and numbers."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from raygen.checkers.annotation import AnnotatedText
from raygen.checkers.parsing import FactMention, ParsedText
from raygen.checkers.quantities import comparison, is_unit_alone, units_beside, units_in, units_of
from raygen.checkers.row import Fact
from raygen.checkers.statements import column_words
from raygen.checkers.terms import content, terms

_USUAL_SCALES = ("5", "10", "100")
_MINUS = ("-", "\u2212", "–", "minus")
_LIMITS = frozenset(["max", "maximum", "min", "minimum", "limit"])


def stray_numbers(parsed: AnnotatedText) -> list[int]:
    """The indices of numbers that are in none of the row's values or columns."""
    facts = parsed.row.everything
    known = {term.word for fact in facts for term in terms(f"{fact.column} {fact.value}")}
    return [
        at
        for at, term in enumerate(parsed.terms)
        if term.is_number
        and term.word not in known
        and term.text.lower() != "one"  # more often a pronoun
        and at not in parsed.mentioned
        and at not in parsed.trusted
        and not _is_unstated_scale(parsed, at)
    ]


def _is_unstated_scale(parsed: ParsedText, at: int) -> bool:
    """Whether the number is a rating's scale, as 5 is in "4.5 out of 5" when the row has 4.5."""
    words = [term.word for term in parsed.terms[max(at - 2, 0) : at]]
    score = at - (3 if words == ["out", "of"] else 2 if words[-1:] == ["/"] else 0)
    return parsed.terms[at].word in _USUAL_SCALES and any(
        mention.where == range(score, score + 1) for mention in parsed.mentions
    )


def lacks_number(parsed: ParsedText, fact: Fact) -> bool:
    """Whether the text lacks the fact's number. Only 0 and 1 can be paraphrased, as "no" or "a"."""
    numbers = [term.word for term in terms(fact.core) if term.is_number]
    said = {term.word for term in parsed.terms}
    return parsed.is_english and bool(numbers) and numbers[0] not in {"0", "1", *said}


def misstated_quantities(parsed: AnnotatedText) -> Iterator[FactMention]:
    """Numbers of the row with another unit, another comparison, or another column's name."""
    for fact, where in parsed.mentions:
        rivals = [each.fact for each in parsed.mentions if each.where == where]
        if all(_is_misstated(parsed, rival, where) for rival in rivals):
            yield FactMention(fact, where)


def _is_misstated(parsed: AnnotatedText, fact: Fact, where: range) -> bool:
    numbers = [at for at in where if parsed.terms[at].is_number]
    held = next((term for term in terms(fact.value) if term.is_number), None)
    if not numbers or held is None or fact == parsed.row.subject:
        return False
    said = comparison(parsed.text, parsed.terms[numbers[0]])
    own = comparison(fact.value, held)
    if said and own and said != own:
        return True
    if parsed.is_trusted(parsed.clause_at(where.start)):
        return False
    if said and not own and not fact.column_stems & _LIMITS:
        return True
    before = {term.word for term in parsed.terms[max(numbers[0] - 2, 0) : numbers[0]]}
    if fact.value[0] in _MINUS and held.start == 1 and before.isdisjoint(_MINUS):
        return True
    return _has_other_unit(parsed, fact, numbers) or _counts_another(parsed, fact, where)


def _has_other_unit(parsed: AnnotatedText, fact: Fact, numbers: list[int]) -> bool:
    """A unit is wrong only where the row, or the table's wording, has another for that measure."""
    own = units_in([fact.value, column_words(fact.column)])
    shared = units_in(f.value for f in parsed.row.facts if is_unit_alone(f.value))
    for at in (place for number in numbers for place in units_beside(parsed.terms, number)):
        said = units_of(parsed.terms[at])
        measures = {unit.measures for unit in said}
        for known in (own, shared, units_in(parsed.hints.units)):
            if rivals := {unit for unit in known if unit.measures in measures}:
                if not rivals & said:
                    return True
                break
    return False


def _counts_another(parsed: ParsedText, fact: Fact, where: range) -> bool:
    """Whether the number counts another column, as in "2 bedrooms" for `bathrooms: 2`."""
    after = (term for term in parsed.terms[where.stop :] if term.word != "-")
    noun = {term.stem for term in takewhile(lambda t: t.is_content and not t.is_number, after)}
    if not parsed.terms[where.stop - 1].is_number:
        return False
    own = len(noun & fact.column_stems)
    return any(
        len(noun & other.column_stems) > own
        and not noun & {term.stem for term in content(fact.value)}
        for other in parsed.row.facts
        if other.value != fact.value and any(term.is_number for term in terms(other.value))
    )


def long_names(parsed: AnnotatedText) -> Iterator[FactMention]:
    """Names with a further capitalised word, as in "The Mill House" for "The Mill"."""
    for fact, where in parsed.mentions if parsed.is_english else ():
        if not fact.value[0].isupper() or not parsed.terms[where.stop - 1].text[0].isupper():
            continue
        sentence = parsed.sentence_at(where.start)
        for at in (where.start - 1, where.stop):
            is_new = at in parsed.claims or (at == where.stop and at not in parsed.accounted_for)
            if at in sentence and is_new and parsed.is_name(at):
                yield FactMention(fact, range(min(at, where.start), max(at + 1, where.stop)))


def repeats_a_fact(parsed: AnnotatedText) -> bool:
    """Whether some clause states facts that were all stated before, and says nothing else."""
    said = Counter[Fact]()
    others = parsed.claims | parsed.praise | parsed.advice
    for clause in parsed.clauses:
        here = [each for each in parsed.mentions if each.where.start in clause]
        facts = [each for each in here if each.fact != parsed.row.subject]
        # Two columns may have one value, which is then said twice.
        old = [said[f] >= sum(each.where == w for each in here) for f, w in facts]
        says_more = not others.isdisjoint(clause)
        if old and all(old) and not says_more and not _only_refers(parsed, clause, facts):
            return True
        said.update(fact for fact, _ in facts)
    return False


def _only_refers(parsed: ParsedText, clause: range, facts: list[FactMention]) -> bool:
    """Whether the value is only a referring phrase, such as "this shirt" in a longer sentence."""
    before = parsed.terms[max(facts[0].where.start - 1, 0)].word
    return before in ("the", "this", "these") and clause != parsed.sentence_at(clause.start)
