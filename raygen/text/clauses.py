"""Split the words of a text into sentences, and a sentence into clauses."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from raygen.text.words import key

STOPS = (".", "!", "?")
UNSPACED_STOPS = ("。", "！", "？")  # noqa: RUF001

_PAUSES = frozenset(",;(—–，；、")  # noqa: RUF001


def boundaries(words: Sequence[str]) -> Iterator[int]:
    """Where each sentence but the first begins. A word that opens with "<" is a placeholder."""
    for at, (last, word) in enumerate(pairwise(words), start=1):
        begins = word[0] == "<" or (word[0] == " " and not word[1].islower())
        if last in UNSPACED_STOPS or (last in STOPS and begins):
            yield at


def sentences(words: Sequence[str]) -> list[range]:
    return [range(*span) for span in pairwise([0, *boundaries(words), len(words)]) if words]


def clauses(words: Sequence[str], sentence: range, connectives: Collection[str]) -> list[range]:
    """A clause begins with the comma or the connective, such as "and", that introduces it."""

    def introduces(at: int) -> bool:
        word = words[at]
        return key(word) in _PAUSES or (word[0] == " " and key(word) in connectives)

    starts = [at for at in sentence[1:] if introduces(at) and not introduces(at - 1)]
    return [range(*span) for span in pairwise([sentence.start, *starts, sentence.stop])]
