import pytest
import torch

from raygen.models.linear import Linear
from raygen.models.sampled_softmax import sampled_losses


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return Linear(8, 5000), torch.randn(80, 8, requires_grad=True), torch.randint(5000, (80,))


def test_the_estimate_has_on_average_the_loss_and_gradients_of_the_whole_softmax(batch):
    layer, rows, targets = batch

    def loss_and_gradients(losses):
        gradients = torch.autograd.grad(losses.sum(), [rows, layer.bias])
        return losses.detach(), gradients[0], gradients[1].view(5, -1).sum(dim=1)

    draws = [loss_and_gradients(sampled_losses(layer, rows, targets)) for _ in range(100)]
    assert not torch.equal(draws[0][0], draws[1][0])
    exact = loss_and_gradients(layer.losses(rows, targets))
    for estimates, wanted, error in zip(zip(*draws), exact, (0.02, 0.02, 0.5)):  # noqa: B905
        torch.testing.assert_close(torch.stack(estimates).mean(dim=0), wanted, atol=error, rtol=0)


def test_validation_and_small_vocabularies_get_the_exact_loss(batch):
    large, rows, targets = batch
    for layer in (large.eval(), Linear(8, 600), Linear(8, 5)):
        own = targets % layer.out_features
        assert torch.equal(sampled_losses(layer, rows, own), layer.losses(rows, own))
