"""The checker for `ban`: does a text have a banned word or phrase?"""

import re
from collections.abc import Sequence

from raygen.decoding.texts import Candidate, Task, Verdict
from raygen.text.words import key, match_end, phrase, split

_PLACEHOLDER = re.compile(r"<\d+>")  # its number is no word of the text


class BanChecker:
    """It matches whole words, in any case, with a hyphen taken for a space."""

    def __init__(self, banned: Sequence[str]) -> None:
        self._phrases = {each: phrase(each) for each in banned}

    def check(self, task: Task, candidates: Sequence[Candidate]) -> list[Verdict]:
        return [Verdict(self.faults(_PLACEHOLDER.sub("|", each.text))) for each in candidates]

    def faults(self, text: str) -> list[str]:
        keys = list(map(key, split(text)))
        return [
            f'banned: "{banned}"'
            for banned, wanted in self._phrases.items()
            if any(match_end(keys, at, wanted) for at, own in enumerate(keys) if own == wanted[0])
        ]
