"""Does a text state a fact, deny it, or leave it out?"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from raygen.checkers import english
from raygen.checkers.annotation import AnnotatedText
from raygen.checkers.asking import Asking, together
from raygen.checkers.entailment import Judgement
from raygen.checkers.parsing import ParsedText
from raygen.checkers.quantities import (
    comparison_start,
    is_unit_alone,
    units_beside,
    units_in,
    units_of_numbers,
)
from raygen.checkers.row import Fact
from raygen.checkers.rules import lacks_number
from raygen.checkers.statements import column_words, statement
from raygen.checkers.terms import content

# Probabilities of entailment or contradiction, chosen on the development half of WebNLG.
_FOLLOWS = 0.5  # more likely than not
_CLEARLY_FOLLOWS = 0.8  # needed of a whole sentence, when none of its clauses states the fact
_HINTED = 0.1  # enough for a paraphrase, if the fact also entails the clause
_CONTRADICTED = 0.8  # high, because the model often takes an unrelated clause for a contradiction
_UNRELATED = 0.05  # below this, a repeated number is being used in some other sense

_RELATIVES = frozenset(["which", "who", "whose", "that", "a", "an"])
_ATTACHING = frozenset(["in", "of", "at", "from", "by", "and"])  # no verb follows the name
_SUBJECT_WORDS = frozenset(english.PRONOUNS)


class FactStatus(NamedTuple):
    status: Literal["stated", "missing", "wrong"]
    clauses: tuple[range, ...] = ()  # the clauses that paraphrase the fact, or misstate it
    hinted: tuple[range, ...] = ()  # clauses that may paraphrase a fact that was not found


def find(parsed: AnnotatedText, fact: Fact) -> Asking[FactStatus]:
    if is_unit_alone(fact.value) and units_of_numbers(parsed.terms) & units_in([fact.value]):
        return FactStatus("stated")
    mentions = [each for each in parsed.mentions_of(fact) if each.start not in parsed.advice]
    found = yield from together([_repeated(parsed, fact, where) for where in mentions])
    if wrong := [clause for each in found if each.status == "wrong" for clause in each.clauses]:
        return FactStatus("wrong", tuple(wrong))
    if any(each.status == "stated" for each in found):
        return FactStatus("stated")
    return (yield from _paraphrased(parsed, fact))


def _repeated(parsed: AnnotatedText, fact: Fact, where: range) -> Asking[FactStatus]:
    """The status of a fact whose value is at `where`. It may be denied, or of something else."""
    clause, stated = parsed.clause_at(where.start), FactStatus("stated")
    # "Needs no assembly" has the stem of `assembled`, and does not deny it.
    is_cognate = fact.answer is not None and not _is_same_word(parsed, fact, where)
    negated = not is_cognate and parsed.is_negated(where) != (fact.answer is False)
    other = _other_subject(parsed, where)
    is_known = fact.column in parsed.hints.stated
    if is_known and not (negated or other) and parsed.is_trusted(clause):
        return stated
    rivals = [m.fact for m in parsed.mentions if m.where == where and m.fact != fact]
    named = _column_words(parsed, fact, clause)
    if any(_column_words(parsed, rival, clause) > named for rival in rivals):
        return FactStatus("missing")
    is_number = len(where) == 1 and parsed.terms[where.start].is_number
    if is_number and named == fact.column_stems and not (negated or other):
        return stated

    # The model takes 2,900 and 2900, or "€19" and "19 euros", for different numbers.
    value = _quantity(parsed, where) if is_number else fact.value
    premise = _with_subject(parsed, parsed.sentence_at(where.start))
    [whole] = yield [(premise, statement(parsed.row.name, fact.column, value))]
    if other:
        [theirs] = yield [(premise, statement(other, fact.column, value))]
        if theirs.entailment > max(whole.entailment * (not _is_set_off(parsed, where)), _FOLLOWS):
            return FactStatus("wrong", (clause,))
    if whole.entailment >= _FOLLOWS:
        return stated
    if negated:
        return FactStatus("wrong", (clause,))
    # In a long sentence the model confuses one fact with another, so the clause is asked too.
    [own] = yield [(parsed.quote(parsed.trimmed(clause)), statement(None, fact.column, value))]
    if whole.contradiction >= _CONTRADICTED and (own.entailment < _FOLLOWS or other):
        return FactStatus("missing") if rivals else FactStatus("wrong", (clause,))
    least = _FOLLOWS if rivals or is_cognate else _UNRELATED if is_number else 0
    return stated if max(whole.entailment, own.entailment) >= least else FactStatus("missing")


def _is_same_word(parsed: ParsedText, fact: Fact, where: range) -> bool:
    words = {word.removesuffix("s") for word in column_words(fact.column).split()}
    return parsed.terms[where[-1]].word.removesuffix("s") in words


def _quantity(parsed: ParsedText, number: range) -> str:
    places = [number.start, *units_beside(parsed.terms, number.start)]
    start, end = parsed.extent(range(min(places), max(places) + 1))
    start = min(start, comparison_start(parsed.text, parsed.terms[number.start]))
    return parsed.text[start:end]


def _column_words(parsed: ParsedText, fact: Fact, clause: range) -> frozenset[str]:
    return fact.column_stems & {parsed.terms[at].stem for at in clause}


def _paraphrased(parsed: AnnotatedText, fact: Fact) -> Asking[FactStatus]:
    def may_state(where: range) -> bool:
        return any(
            at in parsed.claims or at in parsed.praise or parsed.terms[at].stem in own_words
            for at in where
        )

    is_known = fact.column in parsed.hints.stated
    own_words = fact.column_stems | {term.stem for term in content(fact.core)}
    said, bare = parsed.row.statement(fact), statement(None, fact.column, fact.value)
    clauses = list(filter(may_state, parsed.clauses))
    judged = yield [(parsed.quote(parsed.trimmed(clause)), bare) for clause in clauses]
    own = dict(zip(clauses, judged, strict=True))
    denying = [clause for clause in clauses if own[clause].contradiction >= _CONTRADICTED]

    def in_context(clauses: Sequence[range]) -> Asking[dict[range, Judgement]]:
        """By sentence. Sentences are long, so they are only asked about if no clause settles it."""
        sentences = list(dict.fromkeys(parsed.sentence_at(each.start) for each in clauses))
        judged = yield [(_with_subject(parsed, sentence), said) for sentence in sentences]
        return dict(zip(sentences, judged, strict=True))

    if lacks_number(parsed, fact) and not is_known:
        return _absent((yield from in_context(denying)).values())
    forward = yield from _beyond_other_facts(parsed, fact, own, bare)
    if found := [clause for clause in clauses if forward[clause] >= _FOLLOWS]:
        return FactStatus("stated", tuple(found))
    whole = yield from in_context(clauses)
    absent = _absent(whole[parsed.sentence_at(clause.start)] for clause in denying)
    context = yield from _beyond_other_facts(parsed, fact, whole, said)
    if found := [c for c in clauses if context[parsed.sentence_at(c.start)] >= _CLEARLY_FOLLOWS]:
        return FactStatus("stated", (max(found, key=forward.__getitem__),))
    hinted = [
        clause
        for clause in clauses
        if max(forward[clause], context[parsed.sentence_at(clause.start)]) >= _HINTED
    ]
    if is_known and (hinted or parsed.trusted or absent.status != "wrong"):
        return FactStatus("stated", tuple(sorted(hinted, key=forward.__getitem__)[-1:]))
    return absent._replace(hinted=tuple(hinted))


def _absent(sentences: Iterable[Judgement]) -> FactStatus:
    """A fact that is not stated is wrong if a clause denies it, and so does its sentence."""
    is_denied = any(each.contradiction >= _CONTRADICTED for each in sentences)
    return FactStatus("wrong" if is_denied else "missing")


def _beyond_other_facts(
    parsed: ParsedText, fact: Fact, judged: Mapping[range, Judgement], hypothesis: str
) -> Asking[dict[range, float]]:
    """How likely each part of the text is to entail the fact, less what its other facts imply.

    "It is a lamp" seems to imply "it is not for outdoors", and yet does not state it.
    """
    likely = {where: each.entailment for where, each in judged.items()}
    mixed = [each for each in likely if likely[each] >= _FOLLOWS and parsed.facts_in(each)]
    implied = yield [(_others(parsed, each, fact), hypothesis) for each in mixed]
    for where, judgement in zip(mixed, implied, strict=True):
        likely[where] -= judgement.entailment
    return likely


def _others(parsed: ParsedText, where: range, fact: Fact) -> str:
    return parsed.row.premise(each for each in parsed.facts_in(where) if each != fact)


def _with_subject(parsed: ParsedText, sentence: range) -> str:
    """The sentence with the subject's name in it, so that it can be read out of context."""
    text, name = parsed.quote(sentence), parsed.row.name
    if not name or any(m.start in sentence for m in parsed.mentions_of(parsed.row.subject)):
        return text
    first = parsed.terms[sentence.start]
    if first.word in ("it", "he", "she", "its", "his", "her"):
        return name + "'s" * (first.word in ("its", "his", "her")) + text[len(first.text) :]
    return f"This is about {name}. {text}"


def _other_subject(parsed: ParsedText, where: range) -> str | None:
    """Another name of the row that the words at `where` may be about.

    It opens the sentence or is followed by "which", and the row's subject does not come between.
    """
    subject, sentence = parsed.row.subject, parsed.sentence_at(where.start)
    if any(where.stop == place.start for place in parsed.mentions_of(subject)):
        return None
    earlier = [m for m in parsed.mentions if sentence.start <= m.where.start < where.start]
    for fact, place in sorted(earlier, key=lambda mention: -mention.where.start) if subject else ():
        between = parsed.terms[place.stop : where.start]
        if fact == subject or any(term.word in _SUBJECT_WORDS for term in between):
            return None
        following = [term.word for term in between if term.is_word][:1]
        opens = not any(term.is_content for term in parsed.terms[sentence.start : place.start])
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


def _is_set_off(parsed: ParsedText, where: range) -> bool:
    """Whether the clause describes an apposition, as in "near X, a hotel which has ..."."""
    clause = parsed.clause_at(where.start)
    if parsed.terms[clause.start].word not in ("which", "that", "who") or not clause.start:
        return False
    before = parsed.trimmed(parsed.clause_at(clause.start - 1))
    return parsed.terms[before.start].word in ("a", "an") and parsed.mentioned.isdisjoint(before)
