"""The `teacher` section of a job file."""

from typing import Any, Self

from pydantic import Field, model_validator

from raygen.config.system import Decode
from raygen.section import Section

TEXT_COLUMN = "teacher_text"  # `data.target`, unless the job names another


class Teacher(Section):
    """A language model that writes the training texts."""

    model: str
    base_url: str | None = None
    examples: str | None = None
    rows: int = Field(default=500, ge=20, le=10_000)  # how many texts to ask for
    facts: int | None = Field(default=None, ge=1)  # the most in one text, besides the name
    decode: Decode = Decode()

    @property
    def settings(self) -> dict[str, Any]:
        """The keys of `decode`, with the two that a job gives beside it."""
        beside = self.model_dump(include={"base_url", "examples"}, exclude_none=True)
        return self.decode.given() | beside

    @model_validator(mode="after")
    def _require_a_language_model(self) -> Self:
        if not self.model.startswith(("openai:", "hf:")):
            raise ValueError("`model` must be openai:NAME or hf:NAME")
        if self.model.startswith("openai:") and not self.settings.get("base_url"):
            raise ValueError("an openai: model needs `base_url`, as in http://localhost:8000/v1")
        return self
