"""How much of the machine or cluster each stage takes. None leaves the choice to raygen."""

from pydantic import Field

from raygen.config.section import Section


class TrainResources(Section):
    workers: int | None = Field(default=None, ge=1)
    gpus: float | None = Field(default=None, ge=0)  # per worker


class GenerateResources(Section):
    min_workers: int | None = Field(default=None, ge=1)
    max_workers: int | None = Field(default=None, ge=1)
    gpus: float | None = Field(default=None, ge=0)  # per worker


class Resources(Section):
    train: TrainResources = TrainResources()
    tune: TrainResources = TrainResources()  # workers are trials that run at once
    generate: GenerateResources = GenerateResources()
