"""The optimised linear layer gives the same values and gradients as torch's."""

import pytest
import torch
from torch.nn.functional import cross_entropy, linear

from raygen.models.linear import Linear


def assert_same(ours, theirs, leaves):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(loss / 7, leaves) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("count", [3, 100, 1100])
def test_the_blockwise_loss_equals_cross_entropy(count):
    torch.manual_seed(0)
    layer, rows, targets = Linear(8, 20), torch.randn(count, 8), torch.randint(20, (count,))
    leaves = [rows.requires_grad_(), *layer.parameters()]
    theirs = cross_entropy(linear(*leaves), targets, reduction="sum")
    assert_same(layer.losses(rows, targets).sum(), theirs, leaves)


@pytest.mark.parametrize("outputs", [1 << 10, 1 << 16])
def test_a_large_product_has_the_gradients_of_torch(outputs):
    torch.manual_seed(0)
    layer, rows = Linear(160, outputs), torch.randn(70, 160)
    leaves = [rows.requires_grad_(), *layer.parameters()]
    ours, theirs = (each.square().mean(dim=1).sum() for each in (layer(rows), linear(*leaves)))
    assert_same(ours, theirs, leaves)
