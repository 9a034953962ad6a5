"""The settings that one part is trained with."""

from typing import Self

from pydantic import Field, model_validator

from raygen.config.section import Section

PARTS = ("speaker", "listener", "extractor", "actor_critic")  # the job file's sections of them


class Lora(Section):
    rank: int = Field(default=8, ge=1, le=1024)
    alpha: float = Field(default=32, gt=0)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    modules: list[str] | None = None  # by the ends of their names; None: every linear layer


class PartSettings(Section):
    """None leaves the choice to the task, which goes by the amount of training data."""

    width: int | None = Field(default=None, ge=1, le=4096)
    epochs: int | None = Field(default=None, ge=1)
    learning_rate: float | None = Field(default=None, gt=0)
    batch_size: int | None = Field(default=None, ge=1)  # over all workers together
    dropout: float | None = Field(default=None, ge=0, lt=1)
    mention_weight: float | None = Field(default=None, ge=0)  # of InjType's two extra losses
    nlu_weight: float | None = Field(default=None, ge=0)
    class_: str | None = Field(default=None, alias="class")  # a user's own, as module:Name
    pretrained: str | None = None  # a name on the hub, or a folder
    revision: str | None = None
    lora: Lora | None = None
    pairs: int | None = Field(default=None, ge=1)  # the most to fine-tune on

    @model_validator(mode="after")
    def _suit_the_model(self) -> Self:
        if self.class_ and self.pretrained:
            raise ValueError("give `class` or `pretrained`, not both")
        own = ("width", "mention_weight", "nlu_weight")
        for key in own if self.pretrained else ("revision", "lora", "pairs"):
            if getattr(self, key) is not None:
                raise ValueError(
                    f"{key} has no effect {'with' if key in own else 'without'} `pretrained`"
                )
        return self
