import pytest
import torch
from safetensors.torch import save

from raygen.models import (
    AttributeListener,
    AttributeSpeaker,
    Shape,
    TGenListener,
    TGenSpeaker,
    describe,
    restore,
)
from raygen.models.linear import Linear

SHAPE = Shape(classes=[3, 2, 4], vocabulary=9, width=8)
INPUTS = [(0, 1, 2), (2, 0, 0), (0, 0, 0)]
TEXTS = [(3, 4, 5, 6, 7, 8), (2,), (8, 8, 1)]


def built(kind):
    torch.manual_seed(0)
    model = kind(SHAPE).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model


@torch.no_grad()
@pytest.mark.parametrize("kind", [AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker])
def test_padding_does_not_change_the_loss(kind):
    model = built(kind)
    alone = sum(model.loss([facts], [text]) for facts, text in zip(INPUTS, TEXTS, strict=True))
    assert float(model.loss(INPUTS, TEXTS)) == pytest.approx(float(alone), abs=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("kind", [AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker])
def test_a_described_model_is_restored(kind):
    model = built(kind)
    again = restore(**describe(model), weights=save(model.state_dict()))
    assert again.loss(INPUTS, TEXTS) == model.loss(INPUTS, TEXTS)


@torch.no_grad()
def test_the_fused_step_equals_additive_attention_and_a_plain_gru():
    model, width = built(AttributeSpeaker), SHAPE.width
    cell = torch.nn.GRUCell(width // 2 + width, width)
    cell.weight_ih.copy_(torch.cat([model.word_gates.weight, model.context_gates.weight], dim=1))
    cell.bias_ih.copy_(model.word_gates.bias)
    cell.weight_hh.copy_(model.recurrent.weight[width:])
    cell.bias_hh.copy_(model.recurrent.bias[width:])
    slots = model.encoder(model.values(torch.tensor(INPUTS[0]) + model.offsets)).relu()
    hidden, total = slots.mean(dim=0), 0.0
    for fed, predicted in zip((0, *TEXTS[0]), (*TEXTS[0], 0), strict=True):
        energies = model.energy((model.recurrent(hidden)[:width] + model.key(slots)).tanh())
        context = energies.squeeze(1).softmax(dim=0) @ slots
        hidden = cell(torch.cat([model.words.weight[fed], context]), hidden)
        total -= float(model.output(hidden).log_softmax(dim=0)[predicted])
    assert float(model.loss(INPUTS[:1], TEXTS[:1])) == pytest.approx(total, abs=1e-4)


@torch.no_grad()
def test_the_listener_is_a_distribution_over_all_inputs():
    everything = [(a, b, c) for a in range(3) for b in range(2) for c in range(4)]
    scores = built(AttributeListener).score(everything, [TEXTS[0]] * len(everything))
    assert float(scores.exp().sum()) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("bias", [True, False])
def test_a_large_linear_layer_matches_torch_in_values_and_gradients(bias):
    torch.manual_seed(0)
    layer, rows = Linear(128, 300, bias=bias), torch.randn(20, 10, 128, requires_grad=True)
    sides = []
    for output in (layer(rows), torch.nn.functional.linear(rows, layer.weight, layer.bias)):
        sides.append(
            [output, *torch.autograd.grad(output.sin().sum(), [rows, *layer.parameters()])]
        )
    torch.testing.assert_close(*sides, atol=1e-3, rtol=1e-4)
