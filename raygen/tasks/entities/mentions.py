"""Find a list's mentions in a text, treating `_` as a space."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from raygen.metrics.text import tidy

Span = tuple[int, int]

_INSIDE = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]{2}")  # kana and Han can break anywhere


def spelling(mention: str) -> str:
    """A mention's normal form, which ignores case, spacing and how accents are encoded."""
    return tidy(mention.replace("_", " ")).casefold()


def find_in_order(mentions: Sequence[str], text: str) -> list[Span] | None:
    """The span of each mention, in the list's order, or None if the text lacks one.

    Strict matches are preferred: those with the same case that are not part of a hyphenated word.
    """
    for strict in (True, False):
        spans: list[Span] = []
        for mention in mentions:
            if span := next(occurrences(mention, text, spans[-1][1] if spans else 0, strict), None):
                spans.append(span)
            else:
                break
        else:
            return spans
    return None


def occurrences(mention: str, text: str, start: int = 0, strict: bool = False) -> Iterator[Span]:
    """The spans where `mention` occurs as whole words. `text` must be in NFC."""
    wanted, searched = unicodedata.normalize("NFC", mention).replace("_", " "), text
    if not strict:
        wanted, searched = _lower(wanted), _lower(text)
    wanted, searched = " ".join(wanted.split()) or mention, searched.replace("_", " ")
    while (start := searched.find(wanted, start)) >= 0:
        end = start + len(wanted)
        if not _inside_word(text, start, strict) and not _inside_word(text, end, strict):
            yield start, end
        start += 1


def count_placed(mentions: Sequence[str], text: str) -> int:
    """The length of the longest subsequence of `mentions` that the text has in order."""
    text = tidy(text)
    ends = [0]  # for each length, the earliest position where such a subsequence ends
    for mention in mentions:
        for length in reversed(range(len(ends))):
            if span := next(occurrences(mention, text, ends[length]), None):
                ends[length + 1 : length + 2] = [min([span[1], *ends[length + 1 : length + 2]])]
    return len(ends) - 1


def _inside_word(text: str, at: int, strict: bool) -> bool:
    """Whether position `at` is in the middle of a word."""
    pair = text[max(at - 1, 0) : at + 1]
    return bool(_INSIDE.fullmatch(pair.replace("-", "_") if strict else pair))


def _lower(text: str) -> str:
    """Lower-case a text without changing its length, which `"İ".lower()` would do."""
    return text.replace("İ", "i").lower()
