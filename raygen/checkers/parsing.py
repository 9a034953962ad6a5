"""Divide a text into sentences and clauses, and find where it repeats its row's values."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from sentencex import get_sentence_boundaries

from raygen.checkers import english
from raygen.checkers.quantities import units_of, without_comparison
from raygen.checkers.row import Fact, Row
from raygen.checkers.statements import column_words
from raygen.checkers.terms import NEGATIONS, Term, content, terms
from raygen.text.clauses import PAUSES, clauses
from raygen.text.language import ENGLISH, Language, language
from raygen.text.words import spellings

_GRAMMAR = Language().model_copy(
    update={"connectives": language(ENGLISH).connectives.union(english.MORE_CONNECTIVES, "-")}
)
_PAUSES = PAUSES | set(":()|•")  # listings set their facts apart with these too
_JOINTS = {*_PAUSES, *'.!?-"“”', *"and but although though while however yet so".split()}
_SPLIT_DECIMAL = re.compile(r"(\d+\.) (\d+)")


class FactMention(NamedTuple):
    fact: Fact
    where: range  # of terms


class ParsedText:
    """Sentences, clauses and mentions are ranges of `terms`."""

    def __init__(self, row: Row, text: str) -> None:
        text = _with_decimals_joined(row, text)
        self.row, self.text = row, text
        self.terms = terms(text)
        self.is_english = row.language_of(text) == ENGLISH
        self.mentions = self._find_mentions()
        self._inside = {at for mention in self.mentions for at in mention.where[1:]}
        self.mentioned = {at for mention in self.mentions for at in mention.where}
        self.sentences = self._find_sentences()
        words = [self._for_splitting(at) for at in range(len(self.terms))]
        self.clauses = [c for each in self.sentences for c in clauses(words, each, _GRAMMAR)]

    def extent(self, where: range) -> tuple[int, int]:
        return self.terms[where.start].start, self.terms[where.stop - 1].end

    def quote(self, where: range) -> str:
        return self.text[slice(*self.extent(where))]

    def trimmed(self, clause: range) -> range:
        """Without the comma or "and" that introduces it, and without its full stop."""
        kept = [at for at in clause if self.terms[at].word not in _JOINTS]
        return range(kept[0], kept[-1] + 1) if kept else clause

    def mentions_of(self, fact: Fact | None) -> list[range]:
        return [mention.where for mention in self.mentions if mention.fact == fact]

    def facts_in(self, where: range) -> list[Fact]:
        """The facts whose values are repeated in the range, except the subject."""
        found = (mention.fact for mention in self.mentions if mention.where.start in where)
        return [fact for fact in dict.fromkeys(found) if fact != self.row.subject]

    def sentence_at(self, at: int) -> range:
        return self.sentences[bisect_right(self.sentences, at, key=attrgetter("start")) - 1]

    def clause_at(self, at: int) -> range:
        return self.clauses[bisect_right(self.clauses, at, key=attrgetter("start")) - 1]

    def is_negated(self, where: range) -> bool:
        """Whether a negation precedes the range in its clause."""
        before = range(self.clause_at(where.start).start, where.start)
        return any(self.is_negation(at) for at in before)

    def is_negation(self, at: int) -> bool:
        word, following = self.terms[at].word, [term.word for term in self.terms[at + 1 : at + 2]]
        if at in self.mentioned or (word == "not" and following in (["only"], ["just"])):
            return False
        return word in NEGATIONS or (word, *following) in (("far", "from"), ("free", "of"))

    def _find_mentions(self) -> list[FactMention]:
        """Where the row's values are repeated. A match inside a longer match does not count."""
        found = {
            FactMention(fact, where): None
            for fact in self.row.everything
            for form in _forms(fact)
            for where in self._occurrences(form, exact=fact == self.row.subject)
        }
        longest: dict[int, int] = {}
        for mention in found:
            for at in mention.where:
                longest[at] = max(longest.get(at, 0), len(mention.where))
        return [
            mention
            for mention in found
            if any(longest[at] == len(mention.where) for at in mention.where)
        ]

    def _occurrences(self, form: Sequence[Term], *, exact: bool) -> Iterator[range]:
        def same(term: Term, wanted: Term) -> bool:
            return term.word == wanted.word if exact else term.stem == wanted.stem

        for start, first in enumerate(self.terms):
            if not same(first, form[0]):
                continue
            at = start + 1
            for wanted in form[1:]:
                # Function words and punctuation may come between the words of a value.
                ahead = enumerate(self.terms[at:], start=at)
                stops = (place for place, term in ahead if same(term, wanted) or _is_solid(term))
                if (found := next(stops, None)) is None or not same(self.terms[found], wanted):
                    break
                at = found + 1
            else:
                yield range(start, at)

    def _find_sentences(self) -> list[range]:
        offsets = {
            line.start() + sentence["start_index"]
            for line in re.finditer(r".+", self.text)
            for sentence in get_sentence_boundaries("en", line[0])
        }
        starts = [
            at
            for at, (last, term) in enumerate(pairwise(self.terms), start=1)
            if at not in self._inside and not offsets.isdisjoint(range(last.end, term.start + 1))
        ]
        return [range(*each) for each in pairwise([0, *starts, len(self.terms)]) if self.terms]

    def _for_splitting(self, at: int) -> str:
        """A term as `clauses` takes it. A value's words are hidden, so that it is never split."""
        term = self.terms[at]
        word = "_" if at in self._inside else "," if term.word in _PAUSES else term.word
        return f" {word}" if self.text[term.start - 1].isspace() else word


def _with_decimals_joined(row: Row, text: str) -> str:
    """A tokeniser leaves a row's 70.3 as "70. 3". The space is moved, so that no offset changes."""
    decimals = {fact.core for fact in row.facts}
    return _SPLIT_DECIMAL.sub(lambda m: f"{m[1]}{m[2]} " if m[1] + m[2] in decimals else m[0], text)


def _is_solid(term: Term) -> bool:
    """Whether the term breaks a match if it comes between the words of a value."""
    return term.is_content or term.word in NEGATIONS


def _forms(fact: Fact) -> list[Sequence[Term]]:
    """The runs of terms that repeat a fact. A yes or a no is repeated by its column's name."""
    if fact.answer is not None:
        forms = [content(column_words(fact.column))]
    elif len(dates := spellings(fact.value)) > 1:
        forms = list(map(content, dates))
    else:
        words = content(without_comparison(fact.core))
        numbers = [term for term in words if term.is_number]
        # The unit of a quantity has many spellings, and is checked by itself.
        is_quantity = all(term.is_number or units_of(term) for term in words)
        whole = [term for term in terms(fact.core) if term.is_word or term.is_number]
        forms = [numbers] if numbers and is_quantity else [whole, words]
        # "Paris" repeats "Paris, France".
        if place := re.fullmatch(r"([A-Z][^,]*), [A-Z][^,]*", fact.core):
            forms.append(content(place[1]))
    return [form for form in forms if form]
