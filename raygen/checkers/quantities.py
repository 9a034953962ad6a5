"""The unit and the comparison that go with a number, as in "under £20 a month"."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from raygen.checkers import english
from raygen.checkers.terms import Term, stem, terms


class Unit(NamedTuple):
    measures: str
    name: str


def _units_by_stem() -> dict[str, set[Unit]]:
    found: dict[str, set[Unit]] = {}
    for measures, units in english.UNITS.items():
        for spellings in map(str.split, units.split(",")):
            for each in map(stem, spellings):
                found.setdefault(each, set()).add(Unit(measures, spellings[0]))
    return found


_UNITS = _units_by_stem()
_COMPARISON = re.compile(
    rf"(?<!\w)(?:(?P<less>{english.LESS})|(?P<more>{english.MORE}))"
    r"\s*(?:[^\w\s]|[A-Z]{3})?\s*$",
    re.IGNORECASE,
)
_COMPARISON_REACH = 24  # characters, enough for the longest comparison and a currency code
_BEFORE_A_UNIT = frozenset(["-", "/", "a", "an", "per", "each", "every", "square", "sq", "°"])


def units_of(term: Term) -> set[Unit]:
    """The units that a term may mean: two for "pound", and none for most words."""
    return _UNITS.get(term.stem, set())


def is_unit_alone(value: str) -> bool:
    """Whether the value is only a unit, such as "EUR" in a column `currency`."""
    found = [term for term in terms(value) if term.is_content or units_of(term)]
    return len(found) == 1 and bool(units_of(found[0]))


def units_in(texts: Iterable[str]) -> frozenset[Unit]:
    return frozenset(unit for text in texts for term in terms(text) for unit in units_of(term))


def units_beside(words: Sequence[Term], number: int) -> list[int]:
    """The indices of the units that belong to the number at index `number`."""
    has_currency = number and any(u.measures == "money" for u in units_of(words[number - 1]))
    found = [number - 1] if has_currency else []
    for at in range(number + 1, len(words)):
        if units_of(words[at]):
            found.append(at)
        elif words[at].word not in _BEFORE_A_UNIT:
            break
    return found


def units_of_numbers(words: Sequence[Term]) -> set[Unit]:
    numbers = (at for at, term in enumerate(words) if term.is_number)
    return {
        u for at in numbers for place in units_beside(words, at) for u in units_of(words[place])
    }


def comparison(text: str, number: Term) -> str | None:
    """Either "less" or "more", if the words before a number of the text say so."""
    found = _comparison_before(text, number)
    return found.lastgroup if found else None


def comparison_start(text: str, number: Term) -> int:
    """Where "more than" or the like begins, or else the number itself."""
    found = _comparison_before(text, number)
    return found.start() if found else number.start


def without_comparison(value: str) -> str:
    number = next((term for term in terms(value) if term.is_number), None)
    if number and (found := _comparison_before(value, number)):
        return value[: found.start()] + value[found.end(found.lastgroup or 0) :]
    return value


def _comparison_before(text: str, number: Term) -> re.Match[str] | None:
    return _COMPARISON.search(text, max(number.start - _COMPARISON_REACH, 0), number.start)
