"""A linear layer that a recurrent model applies at every step of a text, in training.

Autograd would compute the weights' gradient at each step and add it to a running sum. That writes
the whole matrix twice a step however small the batch is, and so does not shrink when workers share
a batch. Here it is one product over all the steps, which also share one prepacking of the weights.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from raygen.models.linear import HAS_ONEDNN, prepacked, product

_MIN_WEIGHTS = 1 << 17  # a smaller layer is too fast to gain

_Steps = list[tuple[Tensor, Tensor]]  # each one's input, and the gradient of its output


def unrolled(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """A stand-in for `layer`, which has a bias, for the steps of one batch."""
    weight = layer.weight.detach()
    gains = HAS_ONEDNN and weight.is_cpu and weight.numel() >= _MIN_WEIGHTS
    if not (gains and torch.is_grad_enabled()) or torch.is_autocast_enabled("cpu"):
        return layer
    packed = [prepacked(weight), prepacked(weight.T)]
    steps: _Steps = []
    link = _Weights.apply(layer.weight, layer.bias, steps)  # type: ignore[no-untyped-call]
    return lambda input: _Step.apply(input, link, packed, layer.bias, steps)  # type: ignore[no-untyped-call]


class _Weights(torch.autograd.Function):
    """Every step depends on its empty output, so its backward pass runs after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, steps: _Steps) -> Tensor:
        ctx.steps = steps
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, *unused: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, gradients = (
            torch.cat(each).flatten(0, -2) for each in zip(*ctx.steps, strict=True)
        )
        ctx.steps.clear()
        # Transposed, because oneDNN copies the left operand, and the inputs are the smaller one.
        return product(inputs.T, gradients.T).T, gradients.sum(dim=0), None


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, input: Tensor, link: Tensor, packed: list[Tensor], bias: Tensor, steps: _Steps
    ) -> Tensor:
        ctx.save_for_backward(input)
        ctx.steps, ctx.transposed = steps, packed[1]
        return product(input, packed[0], bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        [input], [gradient] = ctx.saved_tensors, gradients
        ctx.steps.append((input, gradient))
        return product(gradient, ctx.transposed), None, None, None, None
