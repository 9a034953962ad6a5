"""One candidate for each sentence, so that a document repeats least (Chen and Bansal 2018).

The combination with the fewest repeated bigrams wins, and ties go to the score per word.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

# All combinations of up to 12 sentences fit. Past that, the best partial ones go on.
_MOST_COMBINATIONS = 3**8


class Option(NamedTuple):
    words: Sequence[Hashable]
    score: float  # per word


def shortlist_size(sentences: int) -> int:
    return 5 if sentences <= 5 else 4 if sentences == 6 else 3 if sentences <= 8 else 2


def best_combinations(nbests: Sequence[Sequence[Option]], count: int) -> list[list[int]]:
    """Up to `count` ways to take one option of each n-best list, the best first."""
    bigrams = [[set(pairwise(option.words)) for option in nbest] for nbest in nbests]
    lists_with = Counter(bigram for nbest in bigrams for bigram in set().union(*nbest))
    shared = [bigram for bigram, number in lists_with.items() if number > 1]

    picks = np.zeros((1, 0), dtype=np.int8)  # [combinations, sentences so far]
    said = np.zeros((1, len(shared)), dtype=bool)
    sums = np.zeros((1, 3))  # repeats, score, words
    for nbest, own in zip(nbests, bigrams, strict=True):
        has = np.array([[bigram in each for bigram in shared] for each in own], dtype=bool)
        sizes = [max(len(option.words), 1) for option in nbest]
        adds = [
            (size - 1 - len(each), option.score * size, size)
            for option, each, size in zip(nbest, own, sizes, strict=True)
        ]
        totals = sums[:, None] + np.array(adds)  # [combinations, options, 3]
        used = has.any(axis=0)
        totals[..., 0] += said[:, used].astype(np.float32) @ has[:, used].T
        totals = totals.reshape(-1, 3)
        order = np.lexsort((-totals[:, 1] / totals[:, 2], totals[:, 0]))[:_MOST_COMBINATIONS]
        earlier, option = np.divmod(order, len(nbest))
        picks = np.column_stack([picks[earlier], option.astype(np.int8)])
        said, sums = said[earlier] | has[option], totals[order]
    best: list[list[int]] = picks[:count].tolist()
    return best
