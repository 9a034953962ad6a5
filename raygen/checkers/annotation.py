"""Which words of a text claim something beyond the values that it repeats."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from operator import attrgetter

from raygen.checkers import english
from raygen.checkers.parsing import ParsedText
from raygen.checkers.quantities import comparison_start, units_beside
from raygen.checkers.row import Hints, Row
from raygen.checkers.terms import content, stem, stems
from raygen.checkers.topics import topic_by_words

_LINKING = stems(english.LINKING_WORDS)
_PRAISE = stems(english.PRAISE)
_THINGS = stems(english.THINGS)
_ADVICE = {"with": stems(english.ADVICE_WITH), "for": stems(english.ADVICE_FOR)}
_ADVICE_REACH = 3  # words from "pair" to "with", as in "pair it up with"


class AnnotatedText(ParsedText):
    """`trusted`, `advice`, `praise` and `claims` are sets of indices into `terms`."""

    def __init__(self, row: Row, text: str, hints: Hints) -> None:
        super().__init__(row, text)
        self.hints = hints
        self.trusted = {
            at
            for at, term in enumerate(self.terms)
            if any(start <= term.start and term.end <= end for start, end in hints.trusted)
        }
        self.advice = {at for sentence in self.sentences for at in self._advice(sentence)}
        others = [
            at
            for at, term in enumerate(self.terms)
            if term.is_content and not term.is_number and at not in self.accounted_for
        ]
        self.praise = {at for at in others if self._is_common(at, _PRAISE)}
        self.claims = {
            at
            for at in others
            if at not in self.praise
            and not self._is_common(at, _LINKING)
            and not self._is_about_the_reader(at)
            and (at not in self.advice or self.is_name(at))
        }

    def is_trusted(self, where: range) -> bool:
        return all(at in self.trusted for at in where if self.terms[at].is_content)

    def claims_in(self, where: range) -> list[int]:
        return [at for at in where if at in self.claims]

    def is_name(self, at: int) -> bool:
        """Whether a word has a capital that neither a sentence's start nor a heading explains."""
        sentence = self.sentence_at(at)
        words = [place for place in sentence if self.terms[place].is_word]
        text = self.terms[at].text
        if not (text[0].isupper() and len(text) > 1) or at in words[:1]:
            return False
        return any(self.terms[place].text.islower() for place in words)

    @cached_property
    def accounted_for(self) -> set[int]:
        """The terms that the row explains: its values and their units, and its column names."""
        found = self.mentioned | self.trusted
        facts = self.row.everything
        columns = {each for fact in facts for each in fact.column_stems}
        columns |= {t.stem for fact in facts for t in content(fact.value.replace(fact.core, ""))}
        support = {t.stem for fact in facts if not fact.required for t in content(fact.value)}
        for sentence in self.sentences:
            # A value's words in another order, as "red and dry" has those of "dry red".
            said = {self.terms[at].stem for at in sentence if at not in self.mentioned}
            for own in ({term.stem for term in content(fact.core)} for fact in facts):
                found.update(at for at in sentence if own <= said and self.terms[at].stem in own)
        for at, term in enumerate(self.terms):
            if term.is_number:
                found.update(units_beside(self.terms, at))
                start = comparison_start(self.text, term)
                found.update(range(bisect_left(self.terms, start, key=attrgetter("start")), at))
            elif term.stem in columns or (
                term.stem in support and not self.is_negated(range(at, at + 1))
            ):
                found.add(at)
        return found

    def _is_common(self, at: int, known: frozenset[str]) -> bool:
        term = self.terms[at]
        listed = term.stem in known or stem(term.word.removesuffix("ly")) in known
        return listed and not self.is_name(at) and not self._is_a_thing(at)

    def _is_about_the_reader(self, at: int) -> bool:
        """Whether it is in a question, an imperative ("glide to work") or after "your"."""
        terms, word = self.terms, self.terms[at].word
        sentence = self.sentence_at(at)
        if self.is_name(at) or topic_by_words(word):
            return False
        if terms[sentence[-1]].word == "?" and self.mentioned.isdisjoint(sentence):
            return True
        if word.endswith(("ed", "en", "ing")):
            return False
        following = terms[at + 1] if at + 1 < len(terms) else None
        if at == sentence.start:
            is_verb = following and following.word in english.AFTER_AN_IMPERATIVE
            return bool(is_verb) and not word.endswith(("s", "able"))
        before = terms[at - 1].word
        ends_clause = at == self.trimmed(self.clause_at(at))[-1]
        return before in english.BEFORE_A_VERB or (before == "your" and ends_clause)

    def _is_a_thing(self, at: int) -> bool:
        """Whether a listed word is used as a count noun, as in "it has a lift"."""
        terms = self.terms
        if terms[at].stem not in _THINGS or any(t.is_content for t in terms[at + 1 : at + 2]):
            return False
        before = (term for term in reversed(terms[:at]) if term.stem not in _PRAISE)
        return any(term.word in ("a", "an") or term.is_number for term in islice(before, 1))

    def _advice(self, sentence: range) -> Iterator[int]:
        """The words after "looks great with" or "ideal for", which are not about the subject."""
        for at in sentence:
            word = self.terms[at].word
            reach = _ADVICE_REACH if word == "with" else 1
            for place in range(max(at - reach, sentence.start), at):
                if (
                    self.terms[place].stem in _ADVICE.get(word, ())
                    and place not in self.mentioned
                    and not any(term.is_content for term in self.terms[place + 1 : at])
                ):
                    yield from range(at + 1, self.clause_at(at).stop)
