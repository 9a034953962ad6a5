"""Find a list's mentions in a text, where a space and `_` are alike."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from raygen.metrics.text import tidy

Span = tuple[int, int]

_SPACES = re.compile(r"[\s_]+")
_INSIDE = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]{2}")  # kana and Han have no spaces to go by


def spelling(mention: str) -> str:
    """Equal for two ways of typing one mention."""
    return _SPACES.sub(" ", unicodedata.normalize("NFC", mention)).strip().casefold()


def find_in_order(mentions: Sequence[str], text: str) -> list[Span] | None:
    """Where each mention is, one after the other. None if the text lacks one.

    A text that has them all as typed, and as words of their own, is read that way.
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
    """`text` must be in NFC."""
    wanted, searched = unicodedata.normalize("NFC", mention).replace("_", " "), text
    if not strict:
        wanted, searched = _lower(wanted), _lower(text)
    wanted, searched = " ".join(wanted.split()) or mention, searched.replace("_", " ")
    while (start := searched.find(wanted, start)) >= 0:
        end = start + len(wanted)
        if not _runs_on(text, start, strict) and not _runs_on(text, end, strict):
            yield start, end
        start += 1


def count_placed(mentions: Sequence[str], text: str) -> int:
    """The most mentions that the text has in their list's order."""
    text = tidy(text)
    ends = [0]  # where the earliest run of each length ends
    for mention in mentions:
        for length in reversed(range(len(ends))):
            if span := next(occurrences(mention, text, ends[length]), None):
                ends[length + 1 : length + 2] = [min([span[1], *ends[length + 1 : length + 2]])]
    return len(ends) - 1


def _runs_on(text: str, at: int, strict: bool) -> bool:
    """Whether a word goes on across this place."""
    pair = text[max(at - 1, 0) : at + 1]
    return bool(_INSIDE.fullmatch(pair.replace("-", "_") if strict else pair))


def _lower(text: str) -> str:
    """Of the same length, which "İ" in lower case is not."""
    return text.replace("İ", "i").lower()
