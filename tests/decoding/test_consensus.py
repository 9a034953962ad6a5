import math
from collections import Counter

import pytest
import torch

from raygen.decoding.choice import Drawn
from raygen.decoding.consensus import Consensus
from raygen.decoding.search import beam_search
from raygen.models import AttributeSpeaker, Shape


@pytest.fixture
def speaker():
    torch.manual_seed(3)
    return AttributeSpeaker(Shape(classes=[3, 2], vocabulary=3, width=8)).eval()


def test_agreement_equals_a_case_worked_out_on_paper():
    consensus = Consensus([(1, 2, 3, 4), (1, 2, 5, 5, 5, 5)])
    # Of (1, 2, 3): 1 + 1 + ½ unigrams, 1 + ½ bigrams, ½ trigram, and no 4-gram to miss.
    precisions = [2.6 / 3.1, 1.6 / 2.1, 0.6 / 1.1, 1]
    brevity = 1 - 5 / 3
    expected = math.log(math.prod(precisions)) / 4 + brevity
    assert consensus.agreement((1, 2, 3)) == pytest.approx(expected)
    assert Consensus([(1, 2, 3)] * 2).agreement((1, 2, 3)) == 0


def test_texts_are_drawn_by_their_probability(speaker):
    draws = 4000
    found = beam_search(speaker, [(1, 1)] * draws, beam_size=1, max_length=3, choose=Drawn(draws))
    drawn = Counter(hypothesis.tokens for [hypothesis] in found)
    [every] = beam_search(speaker, [(1, 1)], beam_size=50, max_length=3)
    assert len(every) == 15
    for hypothesis in every:
        share = drawn[hypothesis.tokens] / draws
        assert share == pytest.approx(math.exp(hypothesis.logprob), abs=0.015)


def test_drawn_texts_do_not_depend_on_their_batch(speaker):
    def drawn(inputs):
        copies = [facts for facts in inputs for _ in range(8)]
        found = beam_search(speaker, copies, beam_size=1, max_length=9, choose=Drawn(8))
        return [hypothesis.tokens for [hypothesis] in found]

    inputs = [(0, 1), (2, 0), (1, 1)]
    assert drawn(inputs) == [text for facts in inputs for text in drawn([facts])]
