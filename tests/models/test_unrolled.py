import pytest
import torch

from raygen.models.linear import Linear
from raygen.models.recurrent import gru_cell, gru_run
from raygen.models.unrolled import unrolled


@pytest.mark.parametrize("rows", [1, 70])
def test_an_unrolled_layer_has_the_gradients_of_the_plain_one(rows):
    torch.manual_seed(0)
    layer, first = Linear(256, 512), torch.randn(rows, 1, 256, requires_grad=True)

    def gradients(step):
        hidden, total = first, 0
        for _ in range(3):
            hidden, said = step(hidden).tanh().chunk(2, dim=2)
            total += said.square().mean()
        step(hidden)  # a step that the loss does not use
        return torch.autograd.grad(total, [first, *layer.parameters()])

    own = gradients(unrolled(layer.weight, layer.bias))
    torch.testing.assert_close(own, gradients(layer), atol=1e-8, rtol=1e-3)


@pytest.mark.parametrize("width", [8, 256])
def test_a_gru_s_run_and_its_cell_have_the_gradients_of_torch_s(width):
    torch.manual_seed(0)
    layer = torch.nn.GRU(width, width, batch_first=True)
    fed, first = (torch.randn(3, *size, requires_grad=True) for size in ([4, width], [width]))

    def gradients(states):
        return torch.autograd.grad(states.square().sum(), [fed, first, *layer.parameters()])

    cell, stepped = gru_cell(layer), [first]
    for each in fed.unbind(dim=1):
        stepped.append(cell(each, stepped[-1]))
    theirs = gradients(layer(fed, first[None])[0])
    for states in (gru_run(layer, fed, first), torch.stack(stepped[1:], dim=1)):
        torch.testing.assert_close(gradients(states), theirs, atol=1e-4, rtol=1e-3)
