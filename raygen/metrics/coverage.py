"""How often each attribute's value is in the text as it stands (Shen et al. 2019, Figure 2)."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from raygen.metrics.text import tidy


def coverage(
    records: Sequence[Mapping[str, str | Sequence[str]]], texts: Sequence[str]
) -> dict[str, float]:
    """For each attribute, the share (0 to 1) of the records with a value whose text has it.

    The match is of whole words in any case. A paraphrase does not count. A list needs every item.
    """
    found: defaultdict[str, list[bool]] = defaultdict(list)
    for record, text in zip(records, texts, strict=True):
        plain_text = _plain(text)
        for attribute, value in record.items():
            items = map(_plain, [value] if isinstance(value, str) else value)
            if patterns := [rf"(?<!\w){re.escape(item)}(?!\w)" for item in items if item]:
                found[attribute].append(all(re.search(each, plain_text) for each in patterns))
    return {attribute: fmean(hits) for attribute, hits in found.items()}


def _plain(text: str) -> str:
    return tidy(text).casefold()
