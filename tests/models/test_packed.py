import copy

import pytest
import torch
from torch import nn

from raygen.errors import Refused
from raygen.models import packed
from raygen.models.packed import _HalfSize, _Sparse, for_decoding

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


def relative_error(layers, rows, precision="float32"):
    found = for_decoding(copy.deepcopy(layers), CPU, precision)(rows)
    wanted = layers.double()(rows.double())
    return (found - wanted).norm() / wanted.norm()


@pytest.mark.parametrize("outputs", [200, 9000])
@pytest.mark.parametrize(
    ("stored", "size", "halved"),
    [
        (torch.float16, 1, True),
        (torch.bfloat16, 10, True),
        (torch.bfloat16, 1e-6, False),  # too small for float16
        (torch.bfloat16, 1e7, False),  # too large
        (torch.float32, 1, False),
    ],
)
@torch.no_grad()
def test_weights_are_halved_only_if_that_loses_nothing(stored, size, halved, outputs):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Linear(130, outputs))
    layers[0].weight.copy_((layers[0].weight * size).to(stored))
    layers[0].bias.mul_(size)
    assert isinstance(for_decoding(copy.deepcopy(layers), CPU, "float32")[0], _HalfSize) == halved
    assert relative_error(layers, torch.randn(3, 7, 130).transpose(0, 1)) < 1e-6


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("threshold", [0, 2, 100])  # half, a few and none of the inputs pass
@torch.no_grad()
def test_a_transformers_layer_after_a_relu_is_exact_however_sparse_its_input(threshold, precision):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.ReLU(), nn.Linear(400, 100))
    layers.config_class = None  # as in transformers' models
    rows = torch.randn(3, 7, 400) - threshold
    rows[0, 0] = rows[1, 3] = rows[2, 6] = -1
    assert isinstance(for_decoding(copy.deepcopy(layers), CPU, precision)[1], _Sparse)
    assert relative_error(layers, rows, precision) < 1e-6


def test_a_model_in_bfloat16_gets_no_layer_that_needs_float32(monkeypatch):
    # oneDNN packs such weights only on a CPU that has instructions for them.
    monkeypatch.setattr(packed, "_Packed", lambda layer: layer)
    model = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 128)).bfloat16()
    model.config_class = None  # as a transformer has
    inputs = torch.randn(3, 128).bfloat16()
    expected = model(inputs)
    assert torch.equal(for_decoding(model, CPU, "float32")(inputs), expected)
