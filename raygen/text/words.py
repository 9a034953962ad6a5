"""A reversible tokeniser, and the normalised keys by which values are found in a text."""

import math
import re
import unicodedata
from calendar import month_abbr, month_name
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product

Phrase = tuple[str, ...]  # the keys of a value's words

UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Han, where a character is a word
_WORD = re.compile(
    rf"\s*(?:\d+(?:[.,]\d+)*|(?<=\w)['’][^\W\d_]+|[^\W\d_{UNSPACED}]+|\S)",
)
_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(?:\.(\d*?)0*)?")
_DECIMAL_COMMA = re.compile(r"^(\d+),(?=\d\d?$)")
_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?:[ T]00:00:00)?")
_JOINERS = frozenset("-–:\N{HYPHEN}\N{NON-BREAKING HYPHEN}")  # "coffee-shop" repeats "coffee shop"
_CODE = re.compile(r"(?=\S*[\d_/@])[!-~]+|[a-z]+(-[a-z]+)+")
_MIN_CODES = 0.8  # of the cells, since some codes happen to look like words
# A word's minimum count, by the most texts that it holds for. Large sets repeat their typos.
_MIN_USES = {1999: 1, 19_999: 2, math.inf: 5}
_YES_NO = {"true": "yes", "y": "yes", "yes": "yes", "false": "no", "n": "no", "no": "no"}


def split(text: str, *, spaced: bool = True) -> list[str]:
    """Each word starts with a space if it follows one, as the first does if `spaced`."""
    words = _WORD.findall(" " * spaced + unicodedata.normalize("NFC", text).strip())
    return [" " + word.lstrip() if word[0].isspace() else word for word in words]


@lru_cache(maxsize=1 << 16)
def key(word: str) -> str:
    """A word without its case, and a number without its grouping and trailing zeros."""
    bare = word.strip().casefold().replace("’", "'")
    if number := _NUMBER.fullmatch(_DECIMAL_COMMA.sub(r"\1.", bare)):
        return number[1].replace(",", "") + (f".{number[2]}" if number[2] else "")
    return bare


@lru_cache(maxsize=1 << 14)
def phrase(value: str) -> Phrase:
    keys = [key(word) for word in split(value)]
    return tuple(k for at, k in enumerate(keys) if k not in _JOINERS or at in (0, len(keys) - 1))


def spellings(value: str) -> list[str]:
    """The ways in which a text repeats a value: as it is, and a date in the usual formats."""
    forms = [value]
    if date := _DATE.fullmatch(value):
        year, month, day = date.groups()
        forms += [f"{year}-{month}-{day}", f"{day}.{month}.{year}"]
        forms += [f"{day}/{month}/{year}", f"{month}/{day}/{year}"]
        days = [f"{int(day)}{suffix}" for suffix in ("", "st", "nd", "rd", "th")]
        for name, nth in product((month_name[int(month)], month_abbr[int(month)]), days):
            forms += [f"{nth} {name} {year}", f"{name} {nth}, {year}", f"{year} {name} {nth}"]
    return forms


@lru_cache(maxsize=1 << 14)
def canonical(value: str) -> str:
    """Equal for two spellings of one value, such as `TRUE` and `yes`, or `3.0` and `3`."""
    joined = " ".join(phrase(value))
    return _YES_NO.get(joined, joined)


def without_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def are_codes(cells: Sequence[str]) -> bool:
    """Whether they are numbers, ids, slugs or addresses, and not words."""
    return sum(1 for cell in cells if _CODE.fullmatch(cell)) >= _MIN_CODES * len(cells) > 0


def mostly(tests: Iterable[object]) -> bool:
    """Whether at least half of them are true. It is false of none at all."""
    results = list(map(bool, tests))
    return 2 * sum(results) >= len(results) > 0


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def is_numeral(word: str) -> bool:
    return word.lstrip()[0].isdecimal()


def is_yes_or_no(value: str) -> bool:
    return canonical(value) in ("yes", "no")


def match_end(keys: Sequence[str], start: int, wanted: Phrase) -> int | None:
    """The index after `wanted` if it occurs at `start`, or else None."""
    at = start
    for part in wanted:
        while start < at < len(keys) and keys[at] != part and keys[at] in _JOINERS:
            at += 1
        if at == len(keys) or keys[at] != part:
            return None
        at += 1
    return at


def common_words(counts: Counter[str], texts: int, most: int) -> list[str]:
    """The words that are frequent enough for a speaker to learn, the commonest first."""
    return [word for word, count in counts.most_common(most) if count >= min_uses(texts)]


def min_uses(texts: int) -> int:
    return next(uses for most, uses in _MIN_USES.items() if texts <= most)
