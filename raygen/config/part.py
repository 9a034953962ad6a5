"""The training settings of one part, that is, one trained model of a job."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from raygen.section import Section

PARTS = ("speaker", "listener", "student", "extractor", "actor_critic")  # sections of a job file


class Lora(Section):
    rank: int = Field(default=8, ge=1, le=1024)
    alpha: float = Field(default=32, gt=0)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    modules: list[str] | None = None  # suffixes of module names; None means every linear layer


class PartSettings(Section):
    """For a setting left at None, the task chooses a value from the amount of training data."""

    width: int | None = Field(default=None, ge=1, le=4096)
    epochs: int | None = Field(default=None, ge=1)
    learning_rate: float | None = Field(default=None, gt=0)
    batch_size: int | None = Field(default=None, ge=1)  # over all workers together
    dropout: float | None = Field(default=None, ge=0, lt=1)
    decoder: Literal["luong", "bahdanau"] | None = None  # of a speaker of entity lists
    mention_weight: float | None = Field(default=None, ge=0)  # weight of InjType's mention loss
    nlu_weight: float | None = Field(default=None, ge=0)  # weight of InjType's NLU loss
    class_: str | None = Field(default=None, alias="class")  # a user's model, as module:Name
    pretrained: str | None = None  # a name on the hub, or a folder
    revision: str | None = None
    lora: Lora | None = None
    pairs: int | None = Field(default=None, ge=1)  # fine-tune on at most this many pairs

    def sizes(self, *, width: int, dropout: float) -> dict[str, Any]:
        """The given ones, unless these settings have their own."""
        own = self.model_dump(include={"width", "dropout"}, exclude_none=True)
        return {"width": width, "dropout": dropout} | own

    @model_validator(mode="after")
    def _refuse_unused_keys(self) -> Self:
        if self.class_ and self.pretrained:
            raise ValueError("give `class` or `pretrained`, not both")
        from_scratch_only = ("width", "decoder", "mention_weight", "nlu_weight")
        for key in from_scratch_only if self.pretrained else ("revision", "lora", "pairs"):
            if getattr(self, key) is not None:
                preposition = "with" if self.pretrained else "without"
                raise ValueError(f"{key} has no effect {preposition} `pretrained`")
        return self
