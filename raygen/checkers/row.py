"""What a text is checked against."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from raygen.checkers.statements import answer, column_words, statement
from raygen.checkers.terms import content, terms
from raygen.text.language import detect_language

# As in "Mercury (planet)", which a text repeats without the brackets.
_QUALIFIER = re.compile(r"(?<=\w) \([^()]*\)$")


@dataclass(frozen=True)
class Fact:
    """One value of a column. A list is one fact for each of its items."""

    column: str
    value: str
    required: bool = True  # if not, it supports claims but need not be stated

    @cached_property
    def answer(self) -> bool | None:
        return answer(self.value)

    @cached_property
    def core(self) -> str:
        return _QUALIFIER.sub("", self.value)

    @cached_property
    def column_stems(self) -> frozenset[str]:
        return frozenset(term.stem for term in content(column_words(self.column)))


class Row(NamedTuple):
    subject: Fact | None  # the name of what the text is about
    facts: tuple[Fact, ...]  # all the other facts
    empty: tuple[str, ...] = ()  # columns that this row has no value for

    @property
    def name(self) -> str | None:
        return self.subject.core if self.subject else None

    @property
    def everything(self) -> tuple[Fact, ...]:
        return (self.subject, *self.facts) if self.subject else self.facts

    def language_of(self, text: str) -> str:
        """Judged without the row's values, since a foreign name says nothing about the text."""
        values = {term.word for fact in self.everything for term in terms(fact.value)}
        words = (term.text for term in terms(text) if term.is_word and term.word not in values)
        return detect_language(words)

    def statement(self, fact: Fact) -> str:
        return statement(self.name, fact.column, fact.value)

    def premise(self, facts: Iterable[Fact]) -> str:
        return " ".join(map(self.statement, dict.fromkeys(facts)))


class Hints(NamedTuple):
    """What a trained model knows of a text. Offsets are in the text without its markup."""

    stated: frozenset[str] = frozenset()  # columns whose value the text is known to state
    trusted: tuple[tuple[int, int], ...] = ()  # wording that is known to be true of this row
    units: frozenset[str] = frozenset()  # words for the units that the table's texts use


class Case(NamedTuple):
    row: Row
    text: str
    hints: Hints = Hints()
