"""Does a text state a fact, deny it, or leave it out?"""

from typing import Literal, NamedTuple

from raygen.checkers import english
from raygen.checkers.asking import Asking, together
from raygen.checkers.quantities import (
    comparison_start,
    is_unit_alone,
    units_beside,
    units_in,
    units_of,
)
from raygen.checkers.reading import Reading
from raygen.checkers.record import Fact
from raygen.checkers.rules import lacks_number
from raygen.checkers.statements import column_words, statement
from raygen.checkers.terms import content
from raygen.checkers.wording import Wording

FOLLOWS = 0.5
CLEARLY_FOLLOWS = 0.8  # from a whole sentence, when no clause of it states the fact
HINTED = 0.1  # enough for a paraphrase, if the clause follows from the fact as well
CONTRADICTED = 0.8
UNRELATED = 0.05  # a repeated value that is no likelier than this is said in some other sense

_RELATIVES = frozenset(["which", "who", "whose", "that", "a", "an"])
_ATTACHING = frozenset(["in", "of", "at", "from", "by", "and"])  # no verb follows the name
_SUBJECT_WORDS = frozenset(english.PRONOUNS)


class Stating(NamedTuple):
    status: Literal["stated", "missing", "wrong"]
    clauses: tuple[range, ...] = ()  # those that paraphrase the fact, or that misstate it
    hinted: tuple[range, ...] = ()  # those that may paraphrase a fact that was not found


def find(reading: Reading, wording: Wording, fact: Fact) -> Asking[Stating]:
    if is_unit_alone(fact.value) and _has_unit(reading, fact.value):
        return Stating("stated")
    mentions = [each for each in reading.mentions_of(fact) if each.start not in wording.advice]
    found = yield from together([_repeated(reading, wording, fact, where) for where in mentions])
    if wrong := [clause for each in found if each.status == "wrong" for clause in each.clauses]:
        return Stating("wrong", tuple(wrong))
    if any(each.status == "stated" for each in found):
        return Stating("stated")
    return (yield from _paraphrased(reading, wording, fact))


def _has_unit(reading: Reading, name: str) -> bool:
    numbers = (at for at, term in enumerate(reading.terms) if term.is_number)
    places = (place for at in numbers for place in units_beside(reading.terms, at))
    return any(units_of(reading.terms[at]) & units_in([name]) for at in places)


def _repeated(reading: Reading, wording: Wording, fact: Fact, where: range) -> Asking[Stating]:
    """The value is in the text, but may be denied, or said of something else."""
    clause, stated = reading.clause_at(where.start), Stating("stated")
    # "Needs no assembly" has the stem of `assembled`, and does not deny it.
    is_akin = fact.answer is not None and not _is_same_word(reading, fact, where)
    turned = not is_akin and reading.is_negated(where) != (fact.answer is False)
    other = _other_subject(reading, where)
    is_known = fact.column in wording.hints.stated
    if is_known and not (turned or other) and wording.is_trusted(clause):
        return stated
    rivals = [m.fact for m in reading.mentions if m.where == where and m.fact != fact]
    named = _column_words(reading, fact, clause)
    if any(_column_words(reading, rival, clause) > named for rival in rivals):
        return Stating("missing")
    is_number = len(where) == 1 and reading.terms[where.start].is_number
    if is_number and named == fact.column_stems and not (turned or other):
        return stated

    # The model takes 2,900 and 2900, or "€19" and "19 euros", for different numbers.
    value = _quantity(reading, where) if is_number else fact.value
    premise = _with_subject(reading, reading.sentence_at(where.start))
    [whole] = yield [(premise, statement(reading.record.name, fact.column, value))]
    if other:
        [theirs] = yield [(premise, statement(other, fact.column, value))]
        if theirs.entailment > max(whole.entailment * (not _is_set_off(reading, where)), FOLLOWS):
            return Stating("wrong", (clause,))
    if whole.entailment >= FOLLOWS:
        return stated
    if turned:
        return Stating("wrong", (clause,))
    # In a long sentence the model confuses one fact with another, so the clause is asked too.
    [own] = yield [(reading.quote(reading.trimmed(clause)), statement(None, fact.column, value))]
    if whole.contradiction >= CONTRADICTED and (own.entailment < FOLLOWS or other):
        return Stating("missing") if rivals else Stating("wrong", (clause,))
    least = FOLLOWS if rivals or is_akin else UNRELATED if is_number else 0
    return stated if max(whole.entailment, own.entailment) >= least else Stating("missing")


def _is_same_word(reading: Reading, fact: Fact, where: range) -> bool:
    words = {word.removesuffix("s") for word in column_words(fact.column).split()}
    return reading.terms[where[-1]].word.removesuffix("s") in words


def _quantity(reading: Reading, number: range) -> str:
    places = [number.start, *units_beside(reading.terms, number.start)]
    start, end = reading.extent(range(min(places), max(places) + 1))
    return reading.text[
        min(start, comparison_start(reading.text, reading.terms[number.start])) : end
    ]


def _column_words(reading: Reading, fact: Fact, clause: range) -> frozenset[str]:
    return fact.column_stems & {reading.terms[at].stem for at in clause}


def _paraphrased(reading: Reading, wording: Wording, fact: Fact) -> Asking[Stating]:
    def may_state(where: range) -> bool:
        return any(
            at in wording.claims or at in wording.praise or reading.terms[at].stem in own_words
            for at in where
        )

    is_known = fact.column in wording.hints.stated
    own_words = fact.column_stems | {term.stem for term in content(fact.core)}
    said, bare = reading.record.statement(fact), statement(None, fact.column, fact.value)
    sentences = list(filter(may_state, reading.sentences))
    clauses = list(filter(may_state, reading.clauses))
    quotes = [reading.quote(reading.trimmed(clause)) for clause in clauses]
    judged = yield [(quote, bare) for quote in quotes] + [
        (_with_subject(reading, sentence), said) for sentence in sentences
    ]
    own, whole = judged[: len(clauses)], dict(zip(sentences, judged[len(clauses) :], strict=True))
    contradicted = any(
        min(each.contradiction, whole[reading.sentence_at(clause.start)].contradiction)
        >= CONTRADICTED
        for clause, each in zip(clauses, own, strict=True)
    )
    absent = Stating("wrong" if contradicted else "missing")
    if lacks_number(reading, fact) and not is_known:
        return absent
    forward = {clause: each.entailment for clause, each in zip(clauses, own, strict=True)}
    context = {sentence: each.entailment for sentence, each in whole.items()}
    # "It is a lamp" seems to imply "it is not for outdoors", and yet does not state it.
    for likely, hypothesis in ((forward, bare), (context, said)):
        mixed = [each for each in likely if likely[each] >= FOLLOWS and reading.facts_in(each)]
        implied = yield [(_others(reading, each, fact), hypothesis) for each in mixed]
        for where, judgement in zip(mixed, implied, strict=True):
            likely[where] -= judgement.entailment
    if found := [clause for clause in clauses if forward[clause] >= FOLLOWS]:
        return Stating("stated", tuple(found))
    if found := [c for c in clauses if context[reading.sentence_at(c.start)] >= CLEARLY_FOLLOWS]:
        return Stating("stated", (max(found, key=forward.__getitem__),))
    hinted = [
        clause
        for clause in clauses
        if max(forward[clause], context[reading.sentence_at(clause.start)]) >= HINTED
    ]
    if is_known and (hinted or wording.trusted or not contradicted):
        return Stating("stated", tuple(sorted(hinted, key=forward.__getitem__)[-1:]))
    return absent._replace(hinted=tuple(hinted))


def _others(reading: Reading, where: range, fact: Fact) -> str:
    return reading.record.premise(each for each in reading.facts_in(where) if each != fact)


def _with_subject(reading: Reading, sentence: range) -> str:
    """A sentence that can be read alone, with the subject's name if it lacks that."""
    text, name = reading.quote(sentence), reading.record.name
    if not name or any(m.start in sentence for m in reading.mentions_of(reading.record.subject)):
        return text
    first = reading.terms[sentence.start]
    if first.word in ("it", "he", "she", "its", "his", "her"):
        return name + "'s" * (first.word in ("its", "his", "her")) + text[len(first.text) :]
    return f"This is about {name}. {text}"


def _other_subject(reading: Reading, where: range) -> str | None:
    """Another name of the row that the words at `where` may be about.

    It opens the sentence or is followed by "which", and the row's subject does not come between.
    """
    subject, sentence = reading.record.subject, reading.sentence_at(where.start)
    if any(where.stop == place.start for place in reading.mentions_of(subject)):
        return None
    earlier = [m for m in reading.mentions if sentence.start <= m.where.start < where.start]
    for fact, place in sorted(earlier, key=lambda mention: -mention.where.start) if subject else ():
        between = reading.terms[place.stop : where.start]
        if fact == subject or any(term.word in _SUBJECT_WORDS for term in between):
            return None
        following = [term.word for term in between if term.is_word][:1]
        opens = not any(term.is_content for term in reading.terms[sentence.start : place.start])
        is_name = fact.value[0].isupper() and fact.answer is None and place.stop <= where.start
        if (
            is_name
            and following
            and between[0].word != "-"
            and following[0] not in _ATTACHING
            and (opens or following[0] in _RELATIVES)
        ):
            return fact.core
    return None


def _is_set_off(reading: Reading, where: range) -> bool:
    """In "near X, a hotel which has ...", the clause is about a noun that the row does not have."""
    clause = reading.clause_at(where.start)
    if reading.terms[clause.start].word not in ("which", "that", "who") or not clause.start:
        return False
    before = reading.trimmed(reading.clause_at(clause.start - 1))
    return reading.terms[before.start].word in ("a", "an") and reading.mentioned.isdisjoint(before)
