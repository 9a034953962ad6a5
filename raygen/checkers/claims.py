"""Does the row support what a clause says beyond the values that it repeats?"""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

from raygen.checkers.annotation import AnnotatedText
from raygen.checkers.asking import Asking, together
from raygen.checkers.parsing import ParsedText
from raygen.checkers.row import Fact
from raygen.checkers.statements import statement
from raygen.checkers.terms import content
from raygen.checkers.topics import is_praise, topic_by_words
from raygen.text.articles import takes_an

# Probabilities of entailment, chosen on the development half of WebNLG.
_SUPPORTED = 0.5  # more likely than not, given the facts that the clause mentions
_SUPPORTED_BY_ANY = 0.9  # stricter, as one of many unmentioned facts may entail it by chance
_CONCEIVABLE = 0.2  # below this given the whole row, single facts are not worth trying
_RESTATED = 0.3  # what adding a fact must gain, for the clause to count as its paraphrase

_MAX_PARAPHRASE_WORDS = 3  # for each fact; any more words probably claim something else
_MAX_COLUMN_WORDS = 2  # more words than this do more than name a column
_PARTICIPLE = re.compile(r"(?!hand)\w+(?:ed|ing)|born")
_PREPOSITIONS = frozenset(["in", "at", "on", "by", "for", "to"])


def unsupported_words(
    parsed: AnnotatedText, clause: range, paraphrased: Sequence[Fact]
) -> Asking[list[int]]:
    """The indices of the clause's words that claim something which the row does not support."""
    reordered = {term.stem for fact in paraphrased for term in content(fact.value)}
    claims = [at for at in parsed.claims_in(clause) if parsed.terms[at].stem not in reordered]
    if not claims or _are_paraphrases(parsed, claims, len(paraphrased)):
        return []
    if (yield from _follows(parsed, clause, paraphrased)):
        return []
    if (yield from _names_a_column(parsed, clause, claims)):
        return []
    pieces = [each for each in _between_values(parsed, clause) if not set(each).isdisjoint(claims)]
    praising = yield from together([_is_praise(parsed, each) for each in pieces])
    excused = {at for piece, holds in zip(pieces, praising, strict=True) if holds for at in piece}
    claims = [at for at in claims if at not in excused]
    kinds = yield from together([_names_its_kind(parsed, at) for at in claims])
    return [at for at, is_kind in zip(claims, kinds, strict=True) if not is_kind]


def _follows(parsed: AnnotatedText, clause: range, paraphrased: Sequence[Fact]) -> Asking[bool]:
    """Whether the relevant facts entail the clause. A long premise would entail too much."""
    row, hypothesis = parsed.row, _without_praise(parsed, parsed.trimmed(clause))
    own = [*parsed.facts_in(clause), *paraphrased]
    nearby = [*own, *parsed.facts_in(parsed.sentence_at(clause.start))]
    for premise in dict.fromkeys(row.premise(each) for each in (own, nearby) if each):
        [judged] = yield [(premise, hypothesis)]
        if judged.entailment >= _SUPPORTED:
            return True
    if not (others := [fact for fact in row.facts if fact not in nearby]):
        return False
    [judged] = yield [(row.premise(row.facts), hypothesis)]
    if judged.entailment < _CONCEIVABLE:
        return False
    judgements = yield [(row.premise([*own, fact]), hypothesis) for fact in others]
    return any(each.entailment >= _SUPPORTED_BY_ANY for each in judgements)


def _between_values(parsed: ParsedText, clause: range) -> list[range]:
    runs = groupby(parsed.trimmed(clause), key=parsed.mentioned.__contains__)
    pieces = (list(run) for is_value, run in runs if not is_value)
    return [range(piece[0], piece[-1] + 1) for piece in pieces]


def _is_praise(parsed: AnnotatedText, piece: range) -> Asking[bool]:
    if any(parsed.terms[at].is_number or parsed.is_name(at) for at in piece):
        return False
    # A word just before a value describes it, as "vintage" does in "vintage red coat".
    if piece.stop in parsed.mentioned and piece.stop - 1 in parsed.claims:
        return False
    return (yield from is_praise(_without_praise(parsed, piece)))


def _names_its_kind(parsed: ParsedText, at: int) -> Asking[bool]:
    """Whether the word is the kind of thing that the columns imply, as "car" is in a car table."""
    term, row = parsed.terms[at], parsed.row
    before = takewhile(
        lambda place: parsed.terms[place].is_content or parsed.terms[place].word == "-",
        range(at - 1, -1, -1),
    )
    start = min(before, default=at) - 1
    if start < 0 or parsed.terms[start].word not in ("a", "an", "the", "this", "these", "our"):
        return False
    if any(each.is_content for each in parsed.terms[at + 1 : at + 2]):
        return False
    article = "an" if takes_an(term.word) else "a"
    premise = row.premise(fact for fact in row.facts if fact.required)
    [judged] = yield [(premise, f"{row.name or 'It'} is {article} {term.word}.")]
    return judged.entailment >= _SUPPORTED_BY_ANY


def restates(
    parsed: AnnotatedText, clause: range, paraphrased: Sequence[Fact], fact: Fact
) -> Asking[bool]:
    """Whether adding this fact to the premise makes the clause much more likely to be entailed."""
    own = [*parsed.facts_in(clause), *paraphrased]
    hypothesis = _without_praise(parsed, parsed.trimmed(clause))
    [given] = yield [(parsed.row.premise([*own, fact]), hypothesis)]
    if given.entailment < _RESTATED or not own:
        return given.entailment >= _RESTATED
    [without] = yield [(parsed.row.premise(own), hypothesis)]
    return given.entailment - without.entailment >= _RESTATED


def _names_a_column(parsed: ParsedText, clause: range, claims: Sequence[int]) -> Asking[bool]:
    """Whether the words only name a repeated value's column, as "born" names a date of birth.

    In that case the clause entails the fact with these words, and does not without them.
    """
    if len(claims) > _MAX_COLUMN_WORDS:
        return False
    kept = parsed.trimmed(clause)
    without = " ".join(parsed.terms[at].text for at in kept if at not in claims)
    for fact in parsed.facts_in(clause):
        said = statement(None, fact.column, fact.value)
        [whole] = yield [(parsed.quote(kept), said)]
        if whole.entailment < _SUPPORTED:
            continue
        if all(_is_verb_of(parsed, at, fact) for at in claims):
            return True
        [rest] = yield [(without, said)]
        if whole.entailment - rest.entailment >= _SUPPORTED:
            return True
    return False


def _is_verb_of(parsed: ParsedText, at: int, fact: Fact) -> bool:
    """Whether the word is a participle that introduces the value, as in "registered in 2019"."""
    word, *following = (term.word for term in parsed.terms[at : at + 2])
    if not _PARTICIPLE.fullmatch(word) or topic_by_words(word):
        return False
    starts = {where.start - at for where in parsed.mentions_of(fact)}
    if _PREPOSITIONS.isdisjoint(following):
        return at > 0 and parsed.terms[at - 1].word in ("is", "are") and 1 in starts
    return not starts.isdisjoint((2, 3))  # after the preposition, and perhaps an article


def _are_paraphrases(parsed: ParsedText, claims: Sequence[int], facts: int) -> bool:
    """Whether the claim words form at most one short phrase for each paraphrased fact."""
    phrases = 1 + sum(
        any(term.is_content for term in parsed.terms[last + 1 : at])
        for last, at in pairwise(claims)
    )
    return phrases <= facts and len(claims) <= _MAX_PARAPHRASE_WORDS * facts


def _without_praise(parsed: AnnotatedText, clause: range) -> str:
    """The clause without adjectives of praise, since no row entails "a lovely shade"."""
    terms, text = parsed.terms, parsed.quote(clause)
    start = terms[clause.start].start
    for at in reversed(clause[:-1]):
        if at in parsed.praise and terms[at + 1].is_content:
            text = text[: terms[at].start - start] + text[terms[at + 1].start - start :]
    return text
