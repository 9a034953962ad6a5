"""Each batched loss is compared with the same sum computed word by word, without padding."""

import pytest
import torch

from raygen.decoding.search import forced_logprobs
from raygen.models import InjType, ListSeq2Seq, ListShape
from raygen.models.list_decoder import ENTITY, Entity
from raygen.models.shape import END, UNKNOWN, padded

E = ENTITY
INPUTS = [
    (Entity(1, 2), Entity(2, 0, first_place=1), Entity(1, 4, first_place=2)),
    (Entity(2, 1),),
]
TEXTS = [(E, 4, 5, E, E, 6), (5, E)]
DECODERS = pytest.mark.parametrize("decoder", ["luong", "bahdanau"])


def build(model, **changes):
    torch.manual_seed(0)
    return model(ListShape(features=[3, 5], vocabulary=7, width=8, **changes))


@DECODERS
@pytest.mark.parametrize("look_ahead", [False, True])
@pytest.mark.parametrize("maxout", [False, True])
def test_the_injtype_text_loss_equals_the_sum_of_stepwise_scores(look_ahead, decoder, maxout):
    changes = {"look_ahead": look_ahead, "decoder": decoder, "maxout": maxout}
    model = build(InjType, **changes, mention_weight=2, nlu_weight=2).eval()
    alone = [forced_logprobs(model, [i], [t]) for i, t in zip(INPUTS, TEXTS, strict=True)]
    assert model.loss(INPUTS, TEXTS).item() == pytest.approx(-sum(alone).item(), abs=1e-4)


def fed(model, entities, text):
    """The decoder's inputs: a word's embedding, or for an entity that of its type."""
    types = iter(entity.type for entity in entities)
    rows = [
        model.features[0].weight[next(types)] if t == E else model.output.weight[t] for t in text
    ]
    return model.scale * torch.stack(rows)


def test_the_published_decoder_follows_the_equations_of_the_paper():
    model, entities, text = build(InjType, decoder="bahdanau").eval(), INPUTS[0], TEXTS[0]
    memory, state = model.encode([entities])
    encoded, total = memory.states[0], 0
    for embedding, token in zip(fed(model, entities, (END, *text)), (*text, END), strict=True):
        energies = model.energy((model.query(state) + model.key(encoded)).tanh())
        context = (energies.softmax(dim=0) * encoded).sum(dim=0)
        _, state = model.decoder(torch.cat([embedding, context])[None], state)
        readout = torch.maximum(*model.combine(torch.cat([embedding, state[0], context])).chunk(2))
        total -= model.output(readout).log_softmax(dim=0)[token].item()
    assert model.loss([entities], [text]).item() == pytest.approx(total, abs=1e-4)


def mention_loss(model, entities, text):
    states, _ = model.decoder(fed(model, entities, (END, *text)), model.encode([entities])[1])
    places = [at for at, token in enumerate(text) if token == E]
    types = model.scale * model.features[0].weight[[entity.type for entity in entities]]
    return negative_log_likelihood(
        model.mention_head(torch.cat([states[places], types], dim=1)), entities
    )


def nlu_loss(model, entities, text):
    typed = fed(model, entities, (*text, END))
    both_ways = [
        torch.cat([model.decoder(typed[: at + 1])[1], model.backwards(typed[at:].flip(0))[1]], 1)
        for at, token in enumerate(text)
        if token == E
    ]
    return negative_log_likelihood(model.nlu_head(torch.cat(both_ways)), entities)


def negative_log_likelihood(logits, entities):
    return -sum(row.softmax(0)[e.mention].log() for row, e in zip(logits, entities, strict=True))


@pytest.mark.parametrize(("mention", "nlu"), [(2, 0), (0, 3), (0.5, 1.5)])
def test_the_joint_loss_weighs_the_mention_and_nlu_losses(mention, nlu):
    model = build(InjType, mention_weight=mention, nlu_weight=nlu)
    expected = model.eval().loss(INPUTS, TEXTS)
    for weight, loss in ((mention, mention_loss), (nlu, nlu_loss)):
        if weight:
            expected += weight * sum(loss(model, *pair) for pair in zip(INPUTS, TEXTS, strict=True))
    assert model.train().loss(INPUTS, TEXTS).item() == pytest.approx(expected.item(), abs=1e-4)


@DECODERS
def test_the_nlu_head_does_not_see_the_mentions(decoder):
    model = build(InjType, nlu_weight=1, look_ahead=True, decoder=decoder)

    def guesses(**changes):
        inputs = [tuple(entity._replace(**changes) for entity in each) for each in INPUTS]
        return model.understand(model.encode(inputs)[0].entities, *padded(TEXTS, "cpu"))

    assert torch.equal(guesses(), guesses(mention=3))
    assert not torch.equal(guesses(), guesses(type=1))


@DECODERS
@pytest.mark.parametrize("changes", [{"attention": False}, {}, {"copying": True}], ids=str)
def test_a_baseline_is_trained_on_the_text_with_its_mentions_filled_in(changes, decoder):
    model = build(ListSeq2Seq, spoken_mentions=2, decoder=decoder, **changes).eval()
    total = 0
    # Mentions 1 and 2 are the tokens 7 and 8; the others are numbered by position, from 9 on.
    for entities, text in zip(INPUTS, [(8, 4, 5, 10, 11, 6), (5, 7)], strict=True):
        state = model.start([entities])
        for token in (*text, END):
            logprobs = state.predict().logprobs[0, 0]
            assert logprobs.exp().sum().item() == pytest.approx(1)
            total -= logprobs[token if token < len(logprobs) else UNKNOWN].item()
            state.advance(torch.tensor([[0]]), torch.tensor([[token]]))
    assert model.loss(INPUTS, TEXTS).item() == pytest.approx(total, abs=1e-4)


def test_the_selective_read_weighs_a_mentions_places_by_their_copy_probabilities():
    model = build(ListSeq2Seq, spoken_mentions=2, copying=True, decoder="bahdanau").eval()
    rare, common = Entity(2, 0), Entity(1, 2, first_place=1)  # the tokens 9 and 8
    memory, _ = model.encode([(rare, common, rare)])
    hidden, encoded = torch.randn(8), memory.states[0]
    twice, once, word = model.selective_read(
        memory, torch.tensor([[9, 8, 4]]), hidden.expand(1, 3, 8)
    )[0]
    copied = (model.copy_key(encoded[[0, 2]]).tanh() @ hidden).softmax(dim=0)
    torch.testing.assert_close(twice, copied @ encoded[[0, 2]])
    torch.testing.assert_close(once, encoded[1])
    assert not word.any()


@pytest.mark.parametrize(
    ("model", "changes"),
    [(InjType, {"look_ahead": True, "nlu_weight": 1}), (ListSeq2Seq, {"copying": True})],
)
def test_every_input_of_the_published_decoder_gets_a_finite_gradient(model, changes):
    model = build(model, decoder="bahdanau", **changes).train()
    model.loss(INPUTS, TEXTS).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert model.decoder.weight_ih_l0.grad.any(dim=0).all()
