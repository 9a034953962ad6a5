"""How often each attribute's value is in the text as it stands (Shen et al. 2019, Figure 2)."""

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
    """For each attribute, the share (0 to 1) of the records with a value whose text has it.

    The match is of whole words in any case. A paraphrase does not count. A list needs every item.
    """
    found: defaultdict[str, list[bool]] = defaultdict(list)
    for record, text in zip(records, as_list(texts), strict=True):
        plain_text = _plain(text)
        for attribute, value in record.items():
            if items := [item for item in map(_plain, as_list(value)) if item]:
                found[attribute].append(all(_has_words(plain_text, item) for item in items))
    return {attribute: fmean(hits) for attribute, hits in found.items()}


def _has_words(text: str, words: str) -> bool:
    at = -1
    while (at := text.find(words, at + 1)) >= 0:
        end = at + len(words)
        if not _WORD.search(text[max(at - 1, 0) : at] + text[end : end + 1]):
            return True
    return False


def _plain(text: str) -> str:
    return tidy(spaced_out(tidy(text))).casefold()
