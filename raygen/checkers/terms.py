"""A text as terms that can be compared with a row's values: stems, numbers and symbols."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import snowballstemmer

from raygen.checkers import english
from raygen.text.language import ENGLISH, language
from raygen.text.words import UNSPACED, key, without_accents

_TERM = re.compile(
    r"(?P<number>\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?)(?:(?:st|nd|rd|th)\b)?"
    r"|[^\W\d_]+(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|re|ve|ll|d|m)\b"
    rf"|(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f])+|\S",
    re.IGNORECASE,
)
_stemmer = snowballstemmer.stemmer("english")


class Term(NamedTuple):
    start: int
    end: int
    text: str
    word: str  # in lower case and without accents; a number in digits
    stem: str
    is_number: bool = False

    @property
    def is_word(self) -> bool:
        return self.word[0].isalpha() or self.word[1:].isalpha()

    @property
    def is_content(self) -> bool:
        return self.is_number or (self.is_word and self.word not in _NO_CONTENT)


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """The same for the forms of a word, and for its British and American spellings."""
    word = re.sub(r"(?<=\w{3})our(?=s?$|ed$|ite|ful)", "or", english.NOUNS.get(word, word))
    return str(_stemmer.stemWord(re.sub(r"(?<=\wt)re(?=s?$)", "er", word)))


def stems(words: Iterable[str]) -> frozenset[str]:
    return frozenset(map(stem, words))


NEGATIONS = frozenset(english.NEGATIONS)
_ENGLISH = language(ENGLISH)
_NO_CONTENT = NEGATIONS.union(
    _ENGLISH.function_words, _ENGLISH.personal, english.MORE_FUNCTION_WORDS
)


@lru_cache(maxsize=1 << 12)
def terms(text: str) -> tuple[Term, ...]:
    found = []
    for match in _TERM.finditer(text):
        if number := match["number"]:
            word = key(unicodedata.normalize("NFKC", number)).lstrip("0")
            word = word if word[:1].isdecimal() else f"0{word}"
            found.append(Term(*match.span(), match[0], word, word, is_number=True))
        else:
            word = _fold(match[0])
            found.append(Term(*match.span(), match[0], word, stem(word)))
    return tuple(_with_spelled_numbers(text, found))


def content(text: str) -> list[Term]:
    return [term for term in terms(text) if term.is_content]


def _fold(word: str) -> str:
    bare = without_accents(word.casefold().replace("’", "'"))
    return bare if bare.strip() and word[0].isalpha() else word.lower().replace("’", "'")


def _with_spelled_numbers(text: str, found: Sequence[Term]) -> Iterable[Term]:
    """Makes one term of "twenty-five", "two hundred and ten" or "1.5 million"."""
    at = 0
    while at < len(found):
        value, end = _read_number(found, at)
        if end > at + found[at].is_number:
            start, stop, digits = found[at].start, found[end - 1].end, f"{value.normalize():f}"
            yield Term(start, stop, text[start:stop], digits, digits, is_number=True)
            at = end
        else:
            yield found[at]
            at += 1


def _read_number(found: Sequence[Term], start: int) -> tuple[Decimal, int]:
    total, group, end = Decimal(0), Decimal(0), start
    room = 100  # a next word must be smaller than this to be part of the number
    for at in range(start, len(found)):
        word = found[at].word
        if at == start and found[at].is_number and "," not in word:
            group, room = Decimal(word), 0
        elif (number := english.NUMBER_WORDS.get(word, room)) < room:
            group, room = group + number, 10 if number >= 20 else 0
        elif word in english.SCALES and group:
            group, room = group * english.SCALES[word], 100
            if word != "hundred":
                total, group = total + group, Decimal(0)
        elif at == end > start and (word == "-" or (word == "and" and room == 100)):
            continue
        else:
            break
        end = at + 1
    return total + group, end
