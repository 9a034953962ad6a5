"""The facts of a record as English sentences, which an entailment model can read."""

import re
from functools import lru_cache

from raygen.checkers.english import ADJECTIVES
from raygen.text.words import canonical

_HUMPS = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_PREPOSITIONS = frozenset("near in at on by for from of to with as next opposite".split())
_ADJECTIVE = re.compile(r"(?:friendly|[ai]ble|ed|free|proof|less|ant|ive|ous|ic|an|ly|safe)$")


@lru_cache(maxsize=4096)
def column_words(column: str) -> str:
    """A header as words: `priceRange` and `price_range` are both "price range"."""
    return " ".join(_HUMPS.sub(" ", column).replace("_", " ").lower().split())


def is_plural(column: str) -> bool:
    return bool(re.search(r"(?<!serie)(?<!specie)(?<=[^siu])s$", column_words(column)))


def answer(value: str) -> bool | None:
    """None unless the value is a yes or a no."""
    return {"yes": True, "no": False, "none": False}.get(canonical(value))


def statement(subject: str | None, column: str, value: str) -> str:
    """One fact as a sentence. Without a subject, it is said of "it"."""
    name, who = column_words(column) or "value", subject or "It"
    first, _, rest = name.partition(" ")
    if (holds := answer(value)) is not None:
        return f"{who} {_predicate(name, holds)}."
    value = value.rstrip(".")
    if name.split()[-1] in _PREPOSITIONS:
        return f"{who} is {rest if first == 'is' else name} {value}."
    name = rest if first in ("has", "is") and rest else name
    verb = "include" if is_plural(name) and not any(map(str.isdigit, value)) else "is"
    return f"The {name}{f' of {subject}' if subject else ''} {verb} {value}."


def _predicate(name: str, holds: bool) -> str:
    """What a yes/no column says: "is not family friendly", "has a garden", "allows pets"."""
    first, _, rest = name.partition(" ")
    if first in ("is", "has", "can") and rest:
        verb, name = first, rest
    elif name.endswith(" allowed"):
        return f"{'allows' if holds else 'does not allow'} {name.removesuffix(' allowed')}"
    else:
        describes = first in _PREPOSITIONS or name in ADJECTIVES or _ADJECTIVE.search(name)
        verb = "is" if describes else "has"
    if holds:
        return f"{verb} {name}"
    return f"{verb} {'no' if verb == 'has' else 'not'} {name}"
