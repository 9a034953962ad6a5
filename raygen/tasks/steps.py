"""The steps that a task declares and `cluster` executes.

A step writes its result to a folder named by its fingerprint, so a result is reused only for the
same data and settings. Steps are sent to workers: their callables must pickle.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch

from raygen.config import Decode, PartSettings, Space, System, Tune
from raygen.models import OWN_CLASS, restore
from raygen.storage.location import Location, fingerprint
from raygen.training import Objective, Schedule

Results = Mapping[str, Location]  # the result folder of each needed step, by its name

SHARDS = "shards"  # the folder of a result that a `Map` step reads, or writes
CODEC_FILE = "codec.json"
PART_FILE = "part.json"  # {"kind": ..., "config": ...}: what `models.describe` gives
WEIGHTS_FILE = "weights.safetensors"
HISTORY_FILE = "history.json"  # the losses at each validation
TRIALS_FILE = "trials.parquet"
WINNER_FILE = "winner.json"  # the winning value of each key of the space


class Measured(NamedTuple):
    """How one setting did on the development set."""

    scores: dict[str, float]
    resampled: dict[str, list[float]]  # the objective's metrics, as `Evaluator.resampled` has them
    work: float  # the speaker's steps for a row, summed over beams, retries and samples
    rows_per_second: float  # unlike `work`, this depends on the machine and how busy it is


Scorer = Callable[[Decode], Measured]


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    needs: tuple["Step", ...] = ()
    recipe: Any = None  # whatever else decides the result, as JSON can hold it

    def identity(self) -> dict[str, Any]:
        return {"recipe": self.recipe, "needs": [step.fingerprint for step in self.needs]}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.identity())


@dataclass(frozen=True, kw_only=True)
class Compute(Step):
    """Work that one process does: reading the training pairs, mending them."""

    run: Callable[[Results, Location], None]


@dataclass(frozen=True, kw_only=True)
class Map(Step):
    """Work that many processes share: each of its first need's `SHARDS` to one of its own."""

    mapper: Callable[[Results, torch.device], Callable[[bytes], bytes]]  # called once a process
    runs_models: bool = False  # if so, its workers are like those of tuning, and may have GPUs


@dataclass(frozen=True, kw_only=True)
class Train(Step):
    """Train one part, after searching `space` for the lowest validation loss if there is one.

    Leaves `PART_FILE` and `WEIGHTS_FILE`.
    """

    build: Callable[[Results, PartSettings], tuple[Objective, Schedule]]
    settings: PartSettings
    seed: int
    space: Space = field(default_factory=dict)  # keyed as `settings` is
    trials: int = 1

    def identity(self) -> dict[str, Any]:
        search = Tune(space=self.space, trials=self.trials).given() if self.space else None
        own = {
            "settings": self.settings.model_dump(exclude_none=True),
            "seed": self.seed,
            "search": search,
        }
        return super().identity() | own


@dataclass(frozen=True, kw_only=True)
class Tuning(Step):
    """Find one system's best decoding settings on the development set. Leaves `WINNER_FILE`.

    A scorer keeps its last decoding, so consecutive calls that differ only in λ share it.
    """

    scorer: Callable[[Results, torch.device], Scorer]
    decode: Decode  # the settings that `tune.space` does not vary
    tune: Tune  # its space holds only keys of `decode` that matter to this system
    seed: int

    def identity(self) -> dict[str, Any]:
        own = {"decode": self.decode.for_fingerprint(), "tune": self.tune.for_fingerprint()}
        return super().identity() | own | {"seed": self.seed}


@dataclass(frozen=True)
class Distillation:
    system: str  # the name of the one that the student imitates
    student: Train
    trial: Step  # leaves one shard, `distillation.TRIAL_FILE`


@dataclass(frozen=True)
class JobPlan:
    """All that a job asks for."""

    codec: Step  # leaves `CODEC_FILE`
    parts: dict[str, Train]
    systems: dict[str, System]  # before tuning
    default: str
    searches: dict[str, Tuning]  # by system
    follows: dict[str, str]  # a baseline takes the tuned beam of the system it is compared with
    distillation: Distillation | None = None


def tuned(system: System, search: Location) -> System:
    """The system with the settings that won in the result of its `Tuning` step."""
    return system.with_decode((search / WINNER_FILE).read_json())


def load_trained(result: Location) -> Any:
    """The model that a `Train` step left, whose class the job itself named."""
    part = (result / PART_FILE).read_json()
    classes = [part["config"]["name"]] if part["kind"] == OWN_CLASS else []
    return restore(**part, weights=(result / WEIGHTS_FILE).read_bytes(), classes=classes)
