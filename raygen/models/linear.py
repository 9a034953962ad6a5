"""A linear layer whose large float32 products go through oneDNN on x86 CPUs.

torch sends them to MKL, which runs at about half the speed on AMD processors.
"""

from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
_MIN_MULTIPLY_ADDS = 1 << 22  # a smaller product is not worth the overhead of calling oneDNN
# oneDNN compiles and caches a kernel for each shape, so row counts are padded to a few sizes.
_ROUNDED_ROWS = 64
USUAL_ROWS = 64  # the batch size that oneDNN optimises a packed layout for
_BLOCK_ROWS = 256
_MAX_COPIED = 1 << 23  # weights


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def losses(self, rows: Tensor, targets: Tensor) -> Tensor:
        """The cross-entropy of this layer's logits for each of [rows, features]."""
        return cross_entropies(rows, self.weight, self.bias, targets)


def cross_entropies(rows: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    if HAS_ONEDNN and rows.is_cpu and rows.requires_grad and len(rows) > _ROUNDED_ROWS:
        each: Tensor = _Losses.apply(rows, weight, bias, targets)  # type: ignore[no-untyped-call]
        return each
    return nn.functional.cross_entropy(linear(rows, weight, bias), targets, reduction="none")


def use_own_products(model: nn.Module) -> None:
    """Turn the plain linear layers of another library's model into this module's `Linear`."""
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    large = input.numel() * len(weight) >= _MIN_MULTIPLY_ADDS
    exact = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (HAS_ONEDNN and large and input.is_cpu and exact):
        return nn.functional.linear(input, weight, bias)
    rows = input.flatten(0, -2)
    count = len(rows)
    if torch.is_grad_enabled() and count > _ROUNDED_ROWS:
        rows = _pad_rows(rows)
    output: Tensor = _Linear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return (output[:count] if count < len(rows) else output).view(*input.shape[:-1], -1)


def prepacked(weight: Tensor) -> Tensor:
    """The weights in oneDNN's own layout, which `product` takes as `right`."""
    result: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    return result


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
        bias_grad = gradient.sum(dim=0) if ctx.needs_input_grad[2] else None
        # oneDNN would first copy the transposed weights, which for a vocabulary is a large block.
        is_large = weight.numel() > _MAX_COPIED
        rows_grad = gradient @ weight if is_large else product(gradient, weight.T)
        return rows_grad, product(gradient.T, rows.T), bias_grad


def _pad_rows(rows: Tensor) -> Tensor:
    unit = max(_ROUNDED_ROWS, 1 << max(len(rows).bit_length() - 5, 0))
    return nn.functional.pad(rows, (0, 0, 0, -len(rows) % unit))


class _Losses(torch.autograd.Function):
    """A fused linear layer and cross-entropy, in blocks of rows whose logits fit the CPU cache."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        blocks = torch.split(_pad_rows(rows), _BLOCK_ROWS)
        ctx.errors, likelihoods = [], []
        for block, wanted in zip(blocks, torch.split(targets, _BLOCK_ROWS), strict=False):
            errors, places = product(block, weight, bias), (torch.arange(len(wanted)), wanted)
            likelihoods.append(torch.softmax(errors, dim=1, out=errors)[places])
            errors[places] -= 1
            ctx.errors.append(errors)
        ctx.save_for_backward(weight, *blocks)
        return -torch.cat(likelihoods).clamp(min=torch.finfo().tiny).log()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        weight, *blocks = ctx.saved_tensors
        transposed, shares = weight.T.contiguous(), _pad_rows(gradients[0].unsqueeze(1))
        row_grads, param_grad = [], weight.new_zeros(weight.size(1) + 1, len(weight))
        for errors, block, share in zip(
            ctx.errors, blocks, torch.split(shares, _BLOCK_ROWS), strict=False
        ):
            row_grads.append(product(errors, transposed) * share)
            # The bias is the weight of one more feature, which is always 1.
            param_grad += product(torch.cat([block * share, share], dim=1).T, errors.T)
        return torch.cat(row_grads)[: len(gradients[0])], param_grad[:-1].T, param_grad[-1], None
