import math
from itertools import product

import pytest
import torch

from raygen.decoding.choice import Sampled
from raygen.decoding.constraints.token_counts import TokenCounts
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Prediction
from raygen.decoding.search import beam_search, forced_logprobs
from raygen.models import AttributeSpeaker, Shape, TGenSpeaker
from raygen.models.shape import END

INPUTS = [(0, 1, 2), (2, 0, 0), (1, 1, 1), (0, 0, 0), (2, 1, 3)]


@pytest.fixture(params=[AttributeSpeaker, TGenSpeaker])
def speaker(request):
    torch.manual_seed(3)
    model = request.param(Shape(classes=[3, 2, 4], vocabulary=4, width=8)).eval()
    for parameter in model.parameters():
        parameter.data *= 3  # peaked enough that inputs differ in their texts and lengths
    return model


@torch.no_grad()
def teacher_forced(speaker, facts, text):
    return -float(speaker.loss([facts], [text]))


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_equals_exhaustive_search(speaker, penalty):
    texts = [text for length in range(4) for text in product((1, 2, 3), repeat=length)]
    found = beam_search(speaker, INPUTS, beam_size=200, max_length=4, length_penalty=penalty)
    for facts, hypotheses in zip(INPUTS, found, strict=True):
        ranked = sorted(
            texts, key=lambda t: -teacher_forced(speaker, facts, t) / (len(t) + 1) ** penalty
        )
        assert [h.tokens for h in hypotheses if h.finished] == ranked
        assert sum(math.exp(h.logprob) for h in hypotheses) == pytest.approx(1, abs=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_beam_one_is_greedy(speaker, penalty):
    found = beam_search(speaker, INPUTS, beam_size=1, max_length=8, length_penalty=penalty)
    for facts, [hypothesis] in zip(INPUTS, found, strict=True):
        state, text = speaker.start([facts]), []
        while len(text) < 8 and (token := state.predict().scores.argmax(dim=2)).item() != END:
            text.append(token.item())
            state.advance(torch.zeros_like(token), token)
        assert hypothesis.tokens == tuple(text)
        assert hypothesis.finished == (len(text) < 8)


@pytest.mark.parametrize("alpha", [None, 1.5])
def test_stepwise_scores_equal_teacher_forced_ones(speaker, alpha):
    searcher, inputs = speaker, INPUTS
    if alpha:
        searcher, inputs = Contrasting(speaker, alpha), list(zip(INPUTS, INPUTS[::-1], strict=True))
    found = beam_search(searcher, inputs, beam_size=6, max_length=12)
    pairs = [(f, h) for f, each in zip(INPUTS, found, strict=True) for h in each if h.finished]
    forced = [teacher_forced(speaker, facts, h.tokens) for facts, h in pairs]
    assert len(pairs) > 5
    assert [h.logprob for _, h in pairs] == pytest.approx(forced, abs=1e-4)
    again = forced_logprobs(speaker, [f for f, _ in pairs], [h.tokens for _, h in pairs])
    assert again.tolist() == pytest.approx(forced, abs=1e-4)


def assert_same(found, expected):
    assert [[h.tokens for h in each] for each in found] == [[h.tokens for h in e] for e in expected]
    scores = [[h.score for each in side for h in each] for side in (found, expected)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


@pytest.mark.parametrize("belief", ["bayes", "literal", "uniform"])
def test_no_alpha_or_no_distractor_equals_base(speaker, belief):
    base = beam_search(speaker, INPUTS, beam_size=3, max_length=8)
    for alpha, distractors in ((0.0, INPUTS[::-1]), (2.0, INPUTS)):
        pairs = list(zip(INPUTS, distractors, strict=True))
        found = beam_search(Contrasting(speaker, alpha, belief), pairs, beam_size=3, max_length=8)
        assert_same(found, base)


@pytest.mark.parametrize("sampled", [False, True])
def test_batch_and_order_change_nothing(speaker, sampled):
    pairs = list(zip(INPUTS, INPUTS[1:] + INPUTS[:1], strict=True))

    def search(places):
        options = {"choose": Sampled(places)} if sampled else {}
        inputs = [pairs[at] for at in places]
        return beam_search(Contrasting(speaker, 1.0), inputs, beam_size=3, max_length=9, **options)

    together = search(range(5))
    assert_same([search([at])[0] for at in range(5)], together)
    assert_same(search([4, 3, 2, 1, 0])[::-1], together)


class Unigrams:
    """A speaker whose input is its distribution over words, whatever came before."""

    end_token = END

    def start(self, inputs):
        self.logprobs, self.beams = torch.tensor(inputs).log(), 1
        return self

    def predict(self):
        logprobs = self.logprobs.unsqueeze(1).repeat(1, self.beams, 1)
        return Prediction(logprobs, logprobs)

    def advance(self, parents, tokens):
        self.beams = tokens.size(1)

    def keep(self, inputs):
        self.logprobs = self.logprobs[inputs]


@pytest.mark.parametrize(
    ("belief", "believed", "second"),
    [
        # Word 1 is three times likelier under the input, so the odds become 3, 9 or stay 1.
        # With odds o, L(input | w) is o/(o+1), 3o/(3o+1) and o/(o+3), and S1 ∝ S0 · L.
        ("bayes", 3 / 4, [0.2 * 3 / 4, 0.6 * 9 / 10, 0.2 * 3 / 6]),
        ("literal", 9 / 10, [0.2 * 9 / 10, 0.6 * 27 / 28, 0.2 * 9 / 12]),
        ("uniform", 1 / 2, [0.2 * 1 / 2, 0.6 * 3 / 4, 0.2 * 1 / 4]),
    ],
)
def test_beliefs_equal_a_case_worked_out_on_paper(belief, believed, second):
    state = Contrasting(Unigrams(), 1.0, belief).start([([0.2, 0.6, 0.2], [0.2, 0.2, 0.6])])
    first = state.predict()
    assert first.scores.exp().flatten().tolist() == pytest.approx([1 / 6, 3 / 4, 1 / 12])
    assert first.logprobs.exp().flatten().tolist() == pytest.approx([0.2, 0.6, 0.2])
    state.advance(torch.tensor([[0]]), torch.tensor([[1]]))
    assert state.log_odds.sigmoid().item() == pytest.approx(believed)
    expected = [weight / sum(second) for weight in second]
    assert state.predict().scores.exp().flatten().tolist() == pytest.approx(expected)


def test_token_counts_hold_around_a_distractor(speaker):
    counts = torch.tensor([[0, 0, 2]] * len(INPUTS))
    found = beam_search(
        Contrasting(speaker, 1.0),
        [(facts, INPUTS[0]) for facts in INPUTS],
        beam_size=30,
        max_length=5,
        constraints=[TokenCounts(counts, counts, END)],
    )
    for hypotheses in found:
        assert any(h.finished for h in hypotheses)
        for h in hypotheses:
            assert math.isfinite(h.score)
            assert 1 not in h.tokens
            assert h.tokens.count(2) == 2 if h.finished else h.tokens.count(2) <= 2


def test_sampling_follows_the_distribution():
    inputs = [[0.0, 0.7, 0.2, 0.1]] * 1000
    found = beam_search(Unigrams(), inputs, beam_size=1, max_length=1, choose=Sampled(range(1000)))
    shares = [sum(each[0].tokens == (word,) for each in found) / 1000 for word in (1, 2, 3)]
    assert shares == pytest.approx([0.7, 0.2, 0.1], abs=0.04)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_finds_what_the_cpu_does(speaker):
    def search(device):
        most = torch.tensor([[0, 1]] * len(INPUTS), device=device)
        return beam_search(
            Contrasting(speaker.to(device), 1.0),
            [(facts, INPUTS[0]) for facts in INPUTS],
            beam_size=3,
            max_length=9,
            constraints=[TokenCounts(0 * most, most, END)],
        )

    assert_same(search("cuda"), search("cpu"))
