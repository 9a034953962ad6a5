"""Find pairs such as "Option1 Name" and "Option1 Value", or "Feature 2" and "Value 2"."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from raygen.storage.tables.products import is_quantity
from raygen.text.words import without_accents

# In English, French, Spanish, Portuguese, Italian, German and Dutch, without accents.
_NAME_WORDS = frozenset("name names label key nom nombre nome naam".split())
_VALUE_WORDS = frozenset("value values valeur valeurs valor valores valore wert waarde".split())
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_OPTIONAL_PLURAL = re.compile(r"\(\w{1,2}\)")  # as in "value(s)"
_FEW_NAMES = 5  # that need not repeat, as they would not in a short table


def find_pairs(columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each column of attributes' names, with the column of their values."""
    by_stem = {_stem(header): header for header in columns if _NAME_WORDS & set(_words(header))}
    pairs = {}
    for left, header in pairwise(["", *columns]):
        if _VALUE_WORDS & set(_words(header)) and _stem(header):
            is_numbered_alike = _numbers(header) and _numbers(left) == _numbers(header)
            name = by_stem.get(_stem(header), left if is_numbered_alike else header)
            if name != header and _holds_names(columns[name], columns[header]):
                pairs[name] = header
    return pairs


def _holds_names(cells: Sequence[str], values: Sequence[str]) -> bool:
    """A pair that no product uses yet still counts, since the next export may use it."""
    names = list(filter(None, cells))
    is_repeated = len(set(names)) <= max(_FEW_NAMES, len(names) / 2)
    has_values = 2 * sum(map(all, zip(cells, values, strict=True))) >= len(names)
    return is_repeated and has_values and not any(map(is_quantity, names))


def _words(header: str) -> list[str]:
    bare = _OPTIONAL_PLURAL.sub("", without_accents(header))
    return [word.lower() for word in _WORD.findall(bare)]


def _stem(header: str) -> tuple[str, ...]:
    return tuple(word for word in _words(header) if word not in _NAME_WORDS | _VALUE_WORDS)


def _numbers(header: str) -> list[str]:
    return re.findall(r"\d+", header)
