"""The settings that one part is trained with."""

from pydantic import Field

from raygen.config.section import Section

PARTS = ("speaker", "listener", "extractor", "actor_critic")  # the job file's sections of them


class PartSettings(Section):
    """None leaves the choice to the task, which goes by the amount of training data."""

    width: int | None = Field(default=None, ge=1, le=4096)
    epochs: int | None = Field(default=None, ge=1)
    learning_rate: float | None = Field(default=None, gt=0)
    batch_size: int | None = Field(default=None, ge=1)  # over all workers together
    dropout: float | None = Field(default=None, ge=0, lt=1)
    mention_weight: float | None = Field(default=None, ge=0)  # of InjType's two extra losses
    nlu_weight: float | None = Field(default=None, ge=0)
