"""Split the words of a text into sentences, and a sentence into clauses."""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

from raygen.text.language import Language
from raygen.text.words import key

STOPS = (".", "!", "?")
UNSPACED_STOPS = ("。", "！", "？")  # noqa: RUF001
_ALL_STOPS = frozenset(STOPS + UNSPACED_STOPS)

PAUSES = frozenset(",;—–，；、")  # noqa: RUF001


def boundaries(words: Sequence[str]) -> Iterator[int]:
    """Where each sentence but the first begins. A word that opens with "<" is a placeholder."""
    for at in compress(range(1, len(words)), map(_ALL_STOPS.__contains__, words)):
        word = words[at]
        begins = word[0] == "<" or (word[0] == " " and not word[1].islower())
        if begins or words[at - 1] in UNSPACED_STOPS:
            yield at


def sentences(words: Sequence[str]) -> list[range]:
    return [range(*span) for span in pairwise([0, *boundaries(words), len(words)]) if words]


def clauses(words: Sequence[str], sentence: range, grammar: Language) -> list[range]:
    """A clause begins with the comma or the connective, such as "and", that introduces it."""
    starts, depth = [sentence.start], 0
    previous, introduced = "", True  # so that the first word starts no second clause
    for at in sentence:
        word = key(words[at])
        introduces = word in PAUSES or (word in grammar.connectives and words[at][0] == " ")
        if introduces and word in grammar.prepositions and previous in grammar.verbs:
            introduces = False  # "comes with a lid" is one clause
        # What is in brackets belongs to the clause before it.
        depth += (word == "(") - (word == ")")
        if introduces and not introduced and depth <= 0:
            starts.append(at)
        previous, introduced = word, introduces
    return [range(*span) for span in pairwise([*starts, sentence.stop])]


def all_clauses(words: Sequence[str], grammar: Language) -> list[range]:
    return [each for sentence in sentences(words) for each in clauses(words, sentence, grammar)]


def core(words: Sequence[str], grammar: Language) -> range:
    """A clause without the punctuation and the connectives that join it to others."""
    joins = [key(word) in PAUSES or word in _ALL_STOPS for word in words]
    inner = [at for at, word in enumerate(words) if not joins[at]]
    start = next((at for at in inner if key(words[at]) not in grammar.connectives), len(words))
    return range(start, inner[-1] + 1 if inner else 0)
