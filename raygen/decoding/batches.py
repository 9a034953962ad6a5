"""Divide many inputs into batches."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

BatchSize = Callable[[int], int]  # how many inputs of a given size fit in a batch

# Beams in a batch: on a CPU, as many as keep a step's scores in the cache.
_BEAMS = {"cpu": 640, "cuda": 32768}


def by_beams(beams: int, device: torch.device) -> BatchSize:
    """For a small model, where an input's size hardly matters."""
    return lambda size: _BEAMS[device.type] // beams


def in_batches(
    work: Callable[[Sequence[T]], Sequence[R]],
    inputs: Sequence[T],
    size: Callable[[T], int],
    batch_size: BatchSize,
) -> list[R]:
    """One result for each input. Inputs of similar `size` share a batch, and so end together."""
    order = sorted(range(len(inputs)), key=lambda at: -size(inputs[at]))
    results: dict[int, R] = {}
    while (start := len(results)) < len(order):
        places = order[start : start + max(batch_size(size(inputs[order[start]])), 1)]
        results.update(zip(places, work([inputs[at] for at in places]), strict=True))
    return [results[at] for at in range(len(inputs))]


@torch.inference_mode()
def score_pairs(
    model: Any,
    pairs: Sequence[tuple[Any, Any]],
    batch_size: BatchSize,
    size: Callable[[Any], int] = lambda pair: len(pair[1]),
) -> list[float]:
    """What `model.score` gives for each input with its text."""
    return in_batches(
        lambda batch: model.score(*zip(*batch, strict=True)).tolist(), pairs, size, batch_size
    )
