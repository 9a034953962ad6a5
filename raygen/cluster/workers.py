"""What all kinds of workers share: options for Ray's libraries, a device and a trainer."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import ray
import torch

from raygen.config import PartSettings
from raygen.hardware import keep_freed_memory
from raygen.tasks.steps import Results, Train
from raygen.training import Trainer

# A shard's rows live until it is written, and frequent collections would only go through them.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


@contextmanager
def library_options(variables: Mapping[str, str]) -> Iterator[None]:
    """Train and Tune take some options only from the environment. The user's own values stay."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def take_device() -> torch.device:
    """In a worker: keep torch to the one CPU that it holds, and pick its GPU if it has one."""
    torch.set_num_threads(1)
    keep_freed_memory()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if ray.get_gpu_ids() and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def build_trainer(
    step: Train, needs: Results, settings: PartSettings, device: torch.device
) -> Trainer:
    torch.manual_seed(step.seed)  # so that all workers start from the same weights
    objective, schedule = step.build(needs, settings)
    return Trainer(objective, schedule, seed=step.seed, device=device)
