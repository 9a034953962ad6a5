import itertools
import random
from collections import Counter

import pytest

from benchmarks.oracle import best_choice


@pytest.mark.parametrize("seed", range(20))
def test_the_oracle_finds_the_best_of_all_combinations(seed):
    rng = random.Random(seed)
    reference = rng.choices("abcdef", k=rng.randint(0, 9))
    nbests = [[rng.choices("abcdefghi", k=rng.randint(1, 6)) for _ in range(4)] for _ in range(3)]

    def f1(picks):
        words = [word for nbest, at in zip(nbests, picks, strict=True) for word in nbest[at]]
        return 2 * (Counter(words) & Counter(reference)).total() / (len(words) + len(reference))

    best = max(map(f1, itertools.product(range(4), repeat=3)))
    assert f1(best_choice(nbests, reference)) == pytest.approx(best)
