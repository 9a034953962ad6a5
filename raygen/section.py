"""The base class of a job file's sections, which refuses unknown keys and gives short errors."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.fields import FieldInfo

from raygen.errors import Refused, suggest
from raygen.redaction import register_uris


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, serialize_by_alias=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """By their keys, as the job file spells them."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def parse(cls, values: Any, source: str = "") -> Self:
        register_uris(values)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in first["loc"])
            message = first["msg"].removeprefix("Value error, ")
            raise Refused(": ".join(filter(None, [source, key, message]))) from None

    def given(self) -> dict[str, Any]:
        """The keys that were set, as opposed to left at their defaults."""
        return self.model_dump(exclude_unset=True)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy with `changes` applied. Their keys are spelled as in the job file."""
        return self.parse({**self.given(), **changes})

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        known = cls.fields()
        for key in values if isinstance(values, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}; {suggest(str(key), known)}")
        return values
