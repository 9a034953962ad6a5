"""Share many inputs out among searches."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

# Beams in a batch: on a CPU, as many as keep a step's scores in the cache.
_BEAMS = {"cpu": 640, "cuda": 32768}


def in_batches(
    work: Callable[[Sequence[T]], Sequence[R]],
    inputs: Sequence[T],
    size: Callable[[T], int],
    beams: int,
    device: torch.device,
) -> list[R]:
    """One result for each input. Those of like `size` share a batch, and so finish together."""
    order = sorted(range(len(inputs)), key=lambda at: size(inputs[at]))
    count = max(_BEAMS[device.type] // beams, 1)
    results: dict[int, R] = {}
    for start in range(0, len(order), count):
        places = order[start : start + count]
        results.update(zip(places, work([inputs[at] for at in places]), strict=True))
    return [results[at] for at in range(len(inputs))]
