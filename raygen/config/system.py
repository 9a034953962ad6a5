"""A system: some trained parts, a method, and the settings to decode with."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from pydantic.fields import FieldInfo

from raygen.decoding.options import Need, SearchOptions
from raygen.methods import METHODS, Method, find_method
from raygen.section import Section

Precision = Literal["float32", "int8", "bf16"]

# These count in a fingerprint even at their defaults. Any other key counts only when it is changed,
# so that a new setting or method leaves finished tuning valid.
_ALWAYS_FINGERPRINTED = frozenset(
    "beam_size lambda alpha length_penalty belief distractor plausible diversity sentences verify "
    "consensus word_bonus no_repeat max_new_tokens n_best samples seed precision prompt "
    "reverse_prompt listener ignore_settings".split()
)


MethodName = Annotated[str, AfterValidator(lambda name: find_method(name).name)]


class Decode(SearchOptions):
    """The search's settings and the tasks'. Each method's own options are keys of it too."""

    model_config = ConfigDict(extra="allow")

    precision: Precision = Field(
        default="float32", description="Quicker and less exact: int8 on CPUs, bf16 on GPUs."
    )
    sentences: Annotated[int | None, Need.EXTRACTOR] = Field(
        default=None, ge=1, le=60, description="For summaries: extract this many."
    )
    prompt: Annotated[str | None, Need.PROMPT] = Field(
        default=None, description='For hf: models, a template such as "summarize: {article}".'
    )
    reverse_prompt: Annotated[str | None, Need.PROMPT, Need.LISTENER] = Field(
        default=None, description="For hf: models, a template that asks for the input of {text}."
    )
    listener: Annotated[str | None, Need.PROMPT, Need.LISTENER] = Field(
        default=None, description="For hf: models, another that was trained in reverse."
    )
    second_speaker: Annotated[str | None, Need.PROMPT, Need.SECOND_SPEAKER] = Field(
        default=None, description="For hf: models, another to rerank with."
    )
    ignore_settings: Annotated[list[str], Need.PROMPT] = Field(
        default=[], description="For hf: models, a generation setting of the model to ignore."
    )

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        of_methods = {key: f for method in METHODS.values() for key, f in method.fields().items()}
        return super().fields() | of_methods

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {key: field.default for key, field in cls.fields().items()}

    def method(self, method: str | Method) -> Method:
        """A named method takes its options from these settings. The user's own has them already."""
        if not isinstance(method, str):
            return method
        return find_method(method).parse(_own(find_method(method), self.model_extra or {}))

    def for_fingerprint(self) -> dict[str, Any]:
        defaults = self.defaults()
        return {
            key: value
            for key, value in self.model_dump().items()
            if key in _ALWAYS_FINGERPRINTED or value != defaults[key]
        }

    @model_validator(mode="before")
    @classmethod
    def _validate_options_of_methods(cls, values: Any) -> Any:
        for method in METHODS.values() if isinstance(values, dict) else ():
            values = values | method.model_validate(_own(method, values)).given()
        return values

    @model_serializer(mode="wrap")
    def _add_defaults_of_methods(
        self, dump: SerializerFunctionWrapHandler, info: SerializationInfo
    ) -> Any:
        """A saved system then keeps its settings, even if a method's defaults change."""
        is_whole = not (info.exclude_unset or info.include)
        return (self.defaults() if is_whole else {}) | dump(self)


def _own(method: type[Method], values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: values[key] for key in method.fields() if key in values}


class System(Section):
    method: MethodName
    parts: dict[str, str]  # role (speaker, listener, rescorer, extractor) to part name
    decode: Decode
