"""How often each attribute's value is in the text as it stands (Shen et al. 2019, Figure 2)."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean


def coverage(records: Sequence[Mapping[str, str]], texts: Sequence[str]) -> dict[str, float]:
    """For each attribute, the share (0 to 1) of the records with a value whose text has it.

    The match is of whole words in any case. A paraphrase does not count.
    """
    found: defaultdict[str, list[bool]] = defaultdict(list)
    for record, text in zip(records, texts, strict=True):
        plain_text = _plain(text)
        for attribute, value in record.items():
            if plain := _plain(value):
                pattern = rf"(?<!\w){re.escape(plain)}(?!\w)"
                found[attribute].append(re.search(pattern, plain_text) is not None)
    return {attribute: fmean(hits) for attribute, hits in found.items()}


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
