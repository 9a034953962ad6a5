"""Linear layers for inference, whose weights are prepacked, and optionally quantised, once."""

import torch
from torch import Tensor, nn

from raygen.errors import Refused
from raygen.models.linear import HAS_ONEDNN, product

_MIN_WEIGHTS = 1 << 14  # a smaller layer is too fast to gain from packing
_USUAL_ROWS = 64  # the batch size that oneDNN optimises the layout for
_ZERO_POINT = 128  # inputs are quantised to unsigned bytes
_WEIGHT_PEAK = 64  # without VNNI, two products are added in 16 bits, and more would saturate


def for_decoding(model: nn.Module, device: torch.device, precision: str) -> nn.Module:
    """Move `model` to `device` and convert it in place. It can no longer be trained."""
    if precision == "int8" and not (HAS_ONEDNN and device.type == "cpu"):
        raise Refused("--precision int8 is for x86 CPUs: on a GPU, use bf16")
    model.eval().requires_grad_(False).to(device)
    is_transformer = any(hasattr(each, "config_class") for each in model.modules())
    if precision == "bf16" and device.type != "cpu" and is_transformer:
        for weight in model.parameters():  # not buffers, such as rotary frequencies
            weight.data = weight.data.bfloat16()
    elif precision != "float32" or (HAS_ONEDNN and device.type == "cpu"):
        kind = {"float32": _Packed, "int8": _Quantised, "bf16": _BFloat16}[precision]
        for parent in list(model.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, nn.Linear) and layer.weight.numel() >= _MIN_WEIGHTS:
                    setattr(parent, name, kind(layer))
    return model


class _Layer(nn.Module):
    """`weight` stays as it was, for a model that also uses it as its embeddings."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.out_features = layer.out_features
        self.weight, self.bias = layer.weight, layer.bias

    def losses(self, rows: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self(rows), targets, reduction="none")


class _Packed(_Layer):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._packed = torch.ops.mkldnn._reorder_linear_weight(
            layer.weight.contiguous(), _USUAL_ROWS
        )

    def forward(self, input: Tensor) -> Tensor:
        return product(input, self._packed, self.bias)


class _BFloat16(_Layer):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._bfloat16 = layer.weight.bfloat16()

    def forward(self, input: Tensor) -> Tensor:
        output = nn.functional.linear(input.bfloat16(), self._bfloat16).float()
        return output if self.bias is None else output.add_(self.bias)


class _Quantised(_Layer):
    """Each row has a scale of its own, so that a text does not depend on what shares its batch.

    Not by `torch._int_mm`, which is 25 times slower than float32 on a CPU without VNNI.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        scales = _scales(layer.weight, _WEIGHT_PEAK)
        quantised = (layer.weight / scales).round_().to(torch.int8).contiguous()
        packed = torch.ops.onednn.qlinear_prepack(quantised, [_USUAL_ROWS, layer.in_features])
        self._weights = packed, scales[:, 0], torch.zeros(len(quantised), dtype=torch.int32)

    def forward(self, input: Tensor) -> Tensor:
        rows = input.flatten(0, -2)
        scales = _scales(rows, _ZERO_POINT - 1)
        quantised = (rows / scales).add_(_ZERO_POINT + 0.5).to(torch.uint8).contiguous()
        output: Tensor = torch.ops.onednn.qlinear_pointwise(
            quantised, 1.0, _ZERO_POINT, *self._weights, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        output = output if self.bias is None else output.add_(self.bias)
        return output.view(*input.shape[:-1], self.out_features)


def _scales(rows: Tensor, peak: int) -> Tensor:
    return rows.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / peak
