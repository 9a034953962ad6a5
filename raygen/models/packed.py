"""Linear layers with their weights laid out, and perhaps narrowed, once for all of a run."""

import torch
from torch import Tensor, nn

from raygen.errors import Refused
from raygen.models.linear import HAS_ONEDNN, product

_LEAST_WEIGHTS = 1 << 14  # below this, a product is too quick to gain


def for_decoding(model: nn.Module, device: torch.device, precision: str) -> nn.Module:
    """`model` on `device`, changed for good: it can no longer be trained."""
    if precision == "int8" and device.type != "cpu":
        raise Refused("--precision int8 is for CPUs: on a GPU, use bf16")
    model.eval().requires_grad_(False).to(device)
    is_transformer = any(hasattr(each, "config_class") for each in model.modules())
    if precision == "bf16" and device.type != "cpu" and is_transformer:
        for weight in model.parameters():  # not buffers, such as rotary frequencies
            weight.data = weight.data.bfloat16()
    elif precision != "float32" or (HAS_ONEDNN and device.type == "cpu"):
        kind = {"float32": _Packed, "int8": _Quantised, "bf16": _Halved}[precision]
        for parent in list(model.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, nn.Linear) and layer.weight.numel() >= _LEAST_WEIGHTS:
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
        self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.contiguous(), 64)

    def forward(self, input: Tensor) -> Tensor:
        return product(input, self._packed, self.bias)


class _Halved(_Layer):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._halved = layer.weight.bfloat16()

    def forward(self, input: Tensor) -> Tensor:
        output = nn.functional.linear(input.bfloat16(), self._halved).float()
        return output if self.bias is None else output.add_(self.bias)


class _Quantised(_Layer):
    """Each row has a scale of its own, so that a text does not depend on what shares its batch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        whole, scales = _quantised(layer.weight)
        self._whole, self._scales = whole.T, scales.T

    def forward(self, input: Tensor) -> Tensor:
        whole, scales = _quantised(input.flatten(0, -2))
        output = (torch._int_mm(whole, self._whole) * scales).mul_(self._scales)
        output = output if self.bias is None else output.add_(self.bias)
        return output.view(*input.shape[:-1], -1)


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
    return (rows / scales).round_().to(torch.int8).contiguous(), scales
