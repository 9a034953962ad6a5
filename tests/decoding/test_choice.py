from collections import Counter
from itertools import pairwise, product

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from raygen.decoding.choice import Diverse, top_k
from raygen.decoding.combination import Option, best_combinations
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Prediction


@given(st.integers(1, 3000), st.integers(1, 6), st.integers(1, 12), st.floats(0, 1))
@example(vocabulary=3000, beams=1, count=1, banned=0.5)
def test_two_stages_find_the_very_best(vocabulary, beams, count, banned):
    torch.manual_seed(vocabulary)
    scores, before = torch.randn(3, beams, vocabulary), torch.randn(3, beams)
    scores[torch.rand_like(scores) < banned] = -torch.inf
    every, count = (scores + before.unsqueeze(2)).flatten(1), min(count, beams * vocabulary)
    totals, places = top_k(scores, before, count, torch.arange(3))
    assert torch.equal(totals, every.topk(count).values)
    assert torch.equal(every.gather(1, places)[totals.isfinite()], totals[totals.isfinite()])


def test_a_sibling_loses_by_its_rank():
    scores = torch.tensor([[[-1.2, -1.0, -1.1], [-9.0, -1.5, -1.6]]])
    totals, places = Diverse(1.0)(scores, torch.zeros(1, 2), 4, torch.arange(1))
    assert places.tolist() == [[1, 4, 2, 5]]
    assert totals[0].tolist() == pytest.approx([-1.0, -1.5, -2.1, -2.6])


class Fixed:
    """Its inputs are its probabilities."""

    end_token = 0

    def start(self, inputs):
        self.logprobs = torch.tensor(inputs).log().unsqueeze(1)
        return self

    def predict(self):
        return Prediction(self.logprobs, self.logprobs)


@pytest.mark.parametrize(("plausible", "best"), [(0.0, 2), (0.1, 1)])
def test_the_contrast_promotes_no_implausible_token(plausible, best):
    pair = [0.59, 0.4, 0.01], [0.7, 0.3 - 1e-9, 1e-9]
    scores = Contrasting(Fixed(), 10, "uniform", plausible).start([pair]).predict().scores
    assert scores.argmax() == best


_OPTION = st.builds(Option, st.text("abc", min_size=1, max_size=5), st.floats(-5, 0))


def merit(options):
    counts = Counter(bigram for option in options for bigram in pairwise(option.words))
    score = sum(o.score * len(o.words) for o in options) / sum(len(o.words) for o in options)
    return counts.total() - len(counts), -score


@given(st.lists(st.lists(_OPTION, min_size=1, max_size=4), min_size=1, max_size=5))
def test_reranking_equals_brute_force(nbests):
    found = [
        merit([nbest[at] for nbest, at in zip(nbests, picks, strict=True)])
        for picks in best_combinations(nbests, 3)
    ]
    wanted = sorted(map(merit, product(*nbests)))[:3]
    assert found == [pytest.approx(each) for each in wanted]


def test_reranking_a_long_extract_still_avoids_repeats():
    """There are 2 ** 60 combinations."""
    nbests = [[Option(("said", "so"), 0), Option((at, "spoke"), -1)] for at in range(60)]
    [picks] = best_combinations(nbests, 1)
    assert sorted(picks) == [0] + [1] * 59
