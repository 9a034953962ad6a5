"""A linear layer that a recurrent model applies at every step of a text, in training.

Autograd would compute the weights' gradient at each step and add it to a running sum. That writes
the whole matrix twice a step however small the batch is, and so does not shrink when workers share
a batch. Here it is one product over all the steps, which also share one prepacking of the weights.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from raygen.models.linear import HAS_ONEDNN, linear, prepacked, product

_MIN_WEIGHTS = 1 << 17  # a smaller layer is too fast to gain

_Steps = list[tuple[Tensor, Tensor]]  # each one's input, and the gradient of its output


def unrolled(weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    """The linear layer with these parameters, for the steps of one batch."""
    gains = HAS_ONEDNN and weight.is_cpu and weight.numel() >= _MIN_WEIGHTS
    if not (gains and torch.is_grad_enabled()) or torch.is_autocast_enabled("cpu"):
        return partial(linear, weight=weight, bias=bias)
    packed = [prepacked(weight.detach()), prepacked(weight.detach().T)]
    steps: _Steps = []
    link = _Weights.apply(weight, bias, steps)  # type: ignore[no-untyped-call]
    return lambda input: _Step.apply(input, link, packed, bias, steps)  # type: ignore[no-untyped-call]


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
