import copy

import pytest
import torch
from torch import nn

from raygen.errors import Refused
from raygen.models.packed import for_decoding

CPU = torch.device("cpu")


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(130, 200), nn.ReLU(), nn.Linear(200, 170, bias=False))


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("float32", 0, 1e-6), ("bf16", 1e-4, 0.01), ("int8", 1e-3, 0.03)],
)
@torch.inference_mode()
def test_each_precision_has_the_expected_relative_error(model, precision, least, most):
    rows = torch.randn(7, 3, 130)
    found = for_decoding(copy.deepcopy(model), CPU, precision)(rows)
    assert least <= (found - model(rows)).norm() / model(rows).norm() <= most


@torch.inference_mode()
def test_in_int8_a_row_does_not_depend_on_its_batch(model):
    rows = torch.randn(40, 130) * torch.logspace(-3, 3, 40).unsqueeze(1)
    for_decoding(model, CPU, "int8")
    assert torch.equal(model(rows)[:1], model(rows[:1]))


@torch.inference_mode()
def test_in_int8_the_largest_products_do_not_saturate():
    layer = nn.Linear(256, 64, bias=False)
    nn.init.ones_(layer.weight)
    found = for_decoding(nn.Sequential(layer), CPU, "int8")(torch.ones(20, 256))
    assert torch.allclose(found, torch.tensor(256.0))


def test_int8_is_refused_on_a_gpu(model):
    with pytest.raises(Refused, match="on a GPU, use bf16"):
        for_decoding(model, torch.device("cuda"), "int8")
