"""How much of the machine or cluster each stage takes. None leaves the choice to raygen."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from raygen.section import Section

WAIT_TIMEOUT = 600.0  # seconds to wait for a cluster to have free resources

_SMALLEST_SHARE = 0.01


class _Workers(Section):
    gpus: float | None = Field(default=None, ge=0)  # per worker

    @field_validator("gpus")
    @classmethod
    def _check_gpu_share(cls, gpus: float | None) -> float | None:
        if gpus and gpus > 1:
            raise ValueError(f"a worker uses at most 1 GPU, not {gpus:g}: for more, add workers")
        if gpus and gpus < _SMALLEST_SHARE:
            raise ValueError(f"the smallest share of a GPU is {_SMALLEST_SHARE}; 0 means none")
        return gpus


class TrainResources(_Workers):
    workers: int | None = Field(default=None, ge=1)


class GenerateResources(_Workers):
    min_workers: int | None = Field(default=None, ge=1)
    max_workers: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _check_worker_range(self) -> Self:
        least, most = self.min_workers, self.max_workers
        if least and most and least > most:
            raise ValueError(f"min_workers ({least}) is above max_workers ({most})")
        return self


class Resources(Section):
    train: TrainResources = TrainResources()
    tune: TrainResources = TrainResources()  # workers are trials that run at once
    generate: GenerateResources = GenerateResources()
