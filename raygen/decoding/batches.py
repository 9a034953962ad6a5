"""Share many inputs out among searches."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

Fit = Callable[[int], int]  # from an input's size, how many such go in a batch

# Beams in a batch: on a CPU, as many as keep a step's scores in the cache.
_BEAMS = {"cpu": 640, "cuda": 32768}


def by_beams(beams: int, device: torch.device) -> Fit:
    """For a small model, where an input's size hardly matters."""
    return lambda size: _BEAMS[device.type] // beams


def in_batches(
    work: Callable[[Sequence[T]], Sequence[R]],
    inputs: Sequence[T],
    size: Callable[[T], int],
    fit: Fit,
) -> list[R]:
    """One result for each input. Those of like `size` share a batch, and so finish together."""
    order = sorted(range(len(inputs)), key=lambda at: -size(inputs[at]))
    results: dict[int, R] = {}
    while (start := len(results)) < len(order):
        places = order[start : start + max(fit(size(inputs[order[start]])), 1)]
        results.update(zip(places, work([inputs[at] for at in places]), strict=True))
    return [results[at] for at in range(len(inputs))]
