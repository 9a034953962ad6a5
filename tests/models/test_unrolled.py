import pytest
import torch

from raygen.models.linear import Linear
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

    torch.testing.assert_close(gradients(unrolled(layer)), gradients(layer), atol=1e-8, rtol=1e-3)
