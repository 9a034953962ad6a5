"""A cross-entropy for training whose cost does not grow with the vocabulary (Jean et al. 2015).

The softmax's denominator is summed over the commonest classes and the batch's own targets. A
uniform sample stands for all the others, each weighted by the number that it stands for.
"""

import math

import torch
from torch import Tensor

from raygen.models.linear import Linear, cross_entropies

_COMMONEST = 512
_SAMPLED = 384  # at least
_ROUNDED_CLASSES = 128  # so that batches share a shape, for which oneDNN compiles its kernels once


def sampled_losses(layer: Linear, rows: Tensor, targets: Tensor) -> Tensor:
    """`layer.losses`, estimated while it is training. Classes are numbered commonest first."""
    classes = torch.arange(layer.out_features, device=rows.device)
    is_exact = (classes < _COMMONEST).index_fill_(0, targets, True)
    exact = int(is_exact.sum())
    count = _ROUNDED_CLASSES * math.ceil((exact + _SAMPLED) / _ROUNDED_CLASSES)
    if not layer.training or 2 * count > len(classes):
        return layer.losses(rows, targets)

    priorities = torch.rand(len(classes), device=rows.device) + 2 * is_exact
    chosen = priorities.topk(count, sorted=False).indices.sort().values
    correction = math.log((len(classes) - exact) / (count - exact)) * ~is_exact
    weight, bias = layer.weight.index_select(0, chosen), (layer.bias + correction)[chosen]
    return cross_entropies(rows, weight, bias, torch.searchsorted(chosen, targets))
