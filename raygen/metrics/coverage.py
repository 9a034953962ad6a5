"""How often each attribute's value appears verbatim in the text (Shen et al. 2019, Figure 2)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import regex

from raygen.metrics.scripts import spaced_out
from raygen.metrics.text import as_list, tidy

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}_]")


def coverage(
    records: Sequence[Mapping[str, str | Sequence[str]]], texts: Sequence[str]
) -> dict[str, float]:
    """For each attribute, the share (0 to 1) of its non-empty values that appear in their text.

    Whole words are matched, ignoring case. Paraphrases do not count, and a list needs every item.
    """
    found: defaultdict[str, list[bool]] = defaultdict(list)
    for record, text in zip(records, as_list(texts), strict=True):
        normalised = _normalised(text)
        for attribute, value in record.items():
            if items := [item for item in map(_normalised, as_list(value)) if item]:
                found[attribute].append(all(_has_words(normalised, item) for item in items))
    return {attribute: fmean(hits) for attribute, hits in found.items()}


def _has_words(text: str, words: str) -> bool:
    at = -1
    while (at := text.find(words, at + 1)) >= 0:
        end = at + len(words)
        if not _WORD.search(text[max(at - 1, 0) : at] + text[end : end + 1]):
            return True
    return False


def _normalised(text: str) -> str:
    return tidy(spaced_out(tidy(text))).casefold()
