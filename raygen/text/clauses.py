"""Split the words of a text into sentences, and a sentence into clauses."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from raygen.text.language import Language
from raygen.text.words import key

STOPS = (".", "!", "?")
UNSPACED_STOPS = ("。", "！", "？")  # noqa: RUF001

PAUSES = frozenset(",;—–，；、")  # noqa: RUF001


def boundaries(words: Sequence[str]) -> Iterator[int]:
    """Where each sentence but the first begins. A word that opens with "<" is a placeholder."""
    for at, (last, word) in enumerate(pairwise(words), start=1):
        begins = word[0] == "<" or (word[0] == " " and not word[1].islower())
        if last in UNSPACED_STOPS or (last in STOPS and begins):
            yield at


def sentences(words: Sequence[str]) -> list[range]:
    return [range(*span) for span in pairwise([0, *boundaries(words), len(words)]) if words]


def clauses(words: Sequence[str], sentence: range, grammar: Language) -> list[range]:
    """A clause begins with the comma or the connective, such as "and", that introduces it."""

    def introduces(at: int) -> bool:
        word = key(words[at])
        if word in grammar.prepositions and key(words[at - 1]) in grammar.verbs:
            return False  # "comes with a lid" is one clause
        return word in PAUSES or (words[at][0] == " " and word in grammar.connectives)

    # What is in brackets belongs to the clause before it.
    depths = accumulate((key(words[at]) == "(") - (key(words[at]) == ")") for at in sentence)
    outside = [at for at, depth in zip(sentence, depths, strict=True) if depth <= 0]
    starts = [
        at for at in outside if at > sentence.start and introduces(at) and not introduces(at - 1)
    ]
    return [range(*span) for span in pairwise([sentence.start, *starts, sentence.stop])]


def all_clauses(words: Sequence[str], grammar: Language) -> list[range]:
    return [each for sentence in sentences(words) for each in clauses(words, sentence, grammar)]


def core(words: Sequence[str], grammar: Language) -> range:
    """A clause without the punctuation and the connectives that join it to others."""
    joins = [key(word) in PAUSES or word in (*STOPS, *UNSPACED_STOPS) for word in words]
    inner = [at for at, word in enumerate(words) if not joins[at]]
    start = next((at for at in inner if key(words[at]) not in grammar.connectives), len(words))
    return range(start, inner[-1] + 1 if inner else 0)
