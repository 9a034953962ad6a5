"""A linear layer whose large float32 products go through oneDNN on x86 CPUs.

torch sends them to MKL, which runs at about half the speed on AMD processors.
"""

from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
_WORTH_A_CALL = 1 << 22  # multiply-adds
# oneDNN compiles and keeps kernels for each shape, and every batch has its own number of words.
_ROUNDED_ROWS = 64
_BLOCK_ROWS = 256


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def loss(self, rows: Tensor, targets: Tensor) -> Tensor:
        """The summed cross-entropy of this layer's logits for [rows, features]."""
        if HAS_ONEDNN and rows.is_cpu and rows.requires_grad and len(rows) > _ROUNDED_ROWS:
            total: Tensor = _Loss.apply(rows, self.weight, self.bias, targets)  # type: ignore[no-untyped-call]
            return total
        return nn.functional.cross_entropy(self(rows), targets, reduction="sum")


def use_own_products(model: nn.Module) -> None:
    """Have another library's linear layers take their products as ours do."""
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    large = input.numel() * len(weight) >= _WORTH_A_CALL
    if not (HAS_ONEDNN and large and input.is_cpu and input.dtype == torch.float32):
        return nn.functional.linear(input, weight, bias)
    rows = input.flatten(0, -2)
    count = len(rows)
    if torch.is_grad_enabled() and count > _ROUNDED_ROWS:
        rows = _rounded(rows)
    output: Tensor = _Linear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return (output[:count] if count < len(rows) else output).view(*input.shape[:-1], -1)


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T + bias, by the operator that torch's compiler uses for it."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (rows, weight), gradient = ctx.saved_tensors, gradients[0].contiguous()
        of_bias = gradient.sum(dim=0) if ctx.needs_input_grad[2] else None
        return product(gradient, weight.T), product(gradient.T, rows.T), of_bias


def _rounded(rows: Tensor) -> Tensor:
    unit = max(_ROUNDED_ROWS, 1 << max(len(rows).bit_length() - 5, 0))
    return nn.functional.pad(rows, (0, 0, 0, -len(rows) % unit))


class _Loss(torch.autograd.Function):
    """Takes the loss and its gradients a block of rows at a time, so logits stay in the cache."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        count = len(rows)
        rows = _rounded(rows)
        transposed, total, of_rows = weight.T.contiguous(), rows.new_zeros(()), []
        of_weight, of_bias = torch.zeros_like(transposed), torch.zeros_like(bias)
        for start in range(0, count, _BLOCK_ROWS):
            block, wanted = (each[start : start + _BLOCK_ROWS] for each in (rows, targets))
            places = torch.arange(len(wanted)), wanted
            errors = product(block, weight, bias).softmax(dim=1)
            total -= errors[places].clamp(min=torch.finfo().tiny).log().sum()
            errors[places] -= 1
            errors[len(wanted) :] = 0
            of_rows.append(product(errors, transposed))
            of_weight += product(block.T, errors.T)
            of_bias += errors.sum(dim=0)
        ctx.save_for_backward(torch.cat(of_rows)[:count], of_weight.T, of_bias)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradients[0] * saved for saved in ctx.saved_tensors), None
