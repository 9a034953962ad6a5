"""A system's models by role, each loaded when it is first used."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Self

import torch

from raygen.config import System
from raygen.models import FINE_TUNED
from raygen.models.packed import for_decoding
from raygen.tasks.steps import PART_FILE, Results, load_trained


class Parts(Mapping[str, Any]):
    def __init__(
        self, kinds: Mapping[str, str], load: Callable[[str], Any], device: torch.device
    ) -> None:
        """`kinds` and `load` go by role."""
        self.kinds, self._load, self.device = kinds, cache(load), device

    @classmethod
    def to_decode(
        cls, system: System, kind: Callable[[str], str], load: Callable[[str], Any], device: Any
    ) -> Self:
        """`kind` and `load` go by a part's name."""
        names, device = system.parts, torch.device(device)
        return cls(
            {role: kind(name) for role, name in names.items()},
            lambda role: for_decoding(load(names[role]), device, system.decode.precision),
            device,
        )

    @classmethod
    def trained(cls, system: System, results: Results, device: torch.device) -> Self:
        """As the steps of a job left them."""

        def kind(name: str) -> str:
            return str((results[name] / PART_FILE).read_json()["kind"])

        return cls.to_decode(system, kind, lambda name: load_trained(results[name]), device)

    def load(self) -> None:
        for role in self:
            self._load(role)

    def is_pretrained(self, role: str) -> bool:
        return self.kinds.get(role) == FINE_TUNED

    def __getitem__(self, role: str) -> Any:
        if role not in self:
            raise KeyError(role)
        return self._load(role)

    def __contains__(self, role: object) -> bool:
        return role in self.kinds

    def __iter__(self) -> Iterator[str]:
        return iter(self.kinds)

    def __len__(self) -> int:
        return len(self.kinds)
