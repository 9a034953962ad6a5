"""A system's models by role, each loaded when it is first used."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Self

import torch

from raygen.config import System
from raygen.models import FINE_TUNED
from raygen.models.packed import for_decoding
from raygen.tasks.steps import PART_FILE, Results, load_trained


class Parts:
    def __init__(
        self,
        system: System,
        kinds: Mapping[str, str],
        load: Callable[[str], Any],
        device: torch.device,
    ) -> None:
        """`kinds` and `load` go by a part's name."""
        self.kinds = {role: kinds[name] for role, name in system.parts.items()}
        self.device, precision = device, system.decode.precision
        self._model = cache(lambda role: for_decoding(load(system.parts[role]), device, precision))

    @classmethod
    def trained(cls, system: System, results: Results, device: torch.device) -> Self:
        """From the results of a job's steps, before there is a model folder."""
        kinds = {n: (results[n] / PART_FILE).read_json()["kind"] for n in system.parts.values()}
        return cls(system, kinds, lambda name: load_trained(results[name]), device)

    def load(self) -> None:
        for role in self.kinds:
            self._model(role)

    def is_pretrained(self, role: str) -> bool:
        return self.kinds.get(role) == FINE_TUNED

    def __getitem__(self, role: str) -> Any:
        return self._model(role)

    def __contains__(self, role: str) -> bool:
        return role in self.kinds
