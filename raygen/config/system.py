"""A system: some trained parts, a method, and the settings to decode with."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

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

    precision: Annotated[Precision, Need.STEPWISE] = Field(
        default="float32", description="Quicker and less exact: int8 on CPUs, bf16 on GPUs."
    )
    student: Annotated[bool, Need.STEPWISE] = Field(
        default=True, description="Let the model's student, if it has one, write first."
    )
    sentences: Annotated[int | None, Need.EXTRACTOR] = Field(
        default=None, ge=1, le=60, description="For summaries: extract this many."
    )
    prompt: Annotated[str | None, Need.PROMPT] = Field(
        default=None, description='For a language model, a template such as "summarize: {article}".'
    )
    reverse_prompt: Annotated[str | None, Need.PROMPT, Need.LISTENER] = Field(
        default=None,
        description="For an hf: listener, a template that asks for the input of {text}.",
    )
    listener: Annotated[str | None, Need.PROMPT, Need.LISTENER] = Field(
        default=None,
        description="For a language model: hf:NAME that was trained in reverse, or a model folder.",
    )
    second_speaker: Annotated[str | None, Need.PROMPT, Need.SECOND_SPEAKER] = Field(
        default=None, description="For hf: models, another to rerank with."
    )
    ignore_settings: Annotated[list[str], Need.PROMPT, Need.STEPWISE] = Field(
        default=[], description="For hf: models, a generation setting of the model to ignore."
    )
    system_prompt: Annotated[str | None, Need.PROMPT] = Field(
        default=None, description="For a language model, the instructions before every row."
    )
    candidates: Annotated[int, Need.PROMPT] = Field(
        default=1, ge=1, le=64, description="For a language model, sample N texts to choose from."
    )
    temperature: Annotated[float | None, Need.PROMPT] = Field(
        default=None, ge=0, le=2, description="For a language model; by default its own."
    )
    top_p: Annotated[float | None, Need.PROMPT] = Field(
        default=None, gt=0, le=1, description="Sample from the likeliest tokens, up to this mass."
    )
    repetition_penalty: Annotated[float, Need.PROMPT, Need.STEPWISE] = Field(
        default=1.0, gt=0, le=10, description="For hf: models, above 1 discourages used tokens."
    )
    own_dtype: Annotated[bool, Need.PROMPT, Need.STEPWISE] = Field(
        default=False, description="For hf: models, keep the weights' published type."
    )
    examples: Annotated[str | None, Need.ATTRIBUTES] = Field(
        default=None, description="A small table of rows with their texts, to show the model."
    )
    retries: Annotated[int, Need.ATTRIBUTES] = Field(
        default=2, ge=0, le=10, description="Ask again N times at most, with the faults named."
    )
    checker: Annotated[str | None, Need.ATTRIBUTES] = Field(
        default=None, description="The entailment model that checks a language model's texts."
    )
    base_url: Annotated[str | None, Need.ENDPOINT] = Field(
        default=None, description="For openai: models, the server, as in http://localhost:8000/v1."
    )
    concurrency: Annotated[int, Need.ENDPOINT] = Field(
        default=16, ge=1, le=512, description="For openai: models, the most requests at once."
    )
    budget: Annotated[int | None, Need.ENDPOINT] = Field(
        default=None, ge=1, description="For openai: models, stop before OUTPUT costs N tokens."
    )

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        of_methods = {key: f for method in METHODS.values() for key, f in method.fields().items()}
        return super().fields() | of_methods

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {key: field.default for key, field in cls.fields().items()}

    @property
    def suits_a_student(self) -> bool:
        """A student writes one text, and needs the check to pass its failures on."""
        several = self.n_best or self.sampled or self.ban
        return self.student and self.verify and not several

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
            if key in _ALWAYS_FINGERPRINTED or (value != defaults[key] and key != "student")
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
    parts: dict[str, str]  # role (speaker, listener, rescorer, student, extractor) to part name
    decode: Decode

    def with_decode(self, changes: Mapping[str, Any]) -> Self:
        return self.model_copy(update={"decode": self.decode.updated(changes)})

    def with_student(self, part: str | None) -> Self:
        """With this part as its student, or with no student."""
        parts = {role: name for role, name in self.parts.items() if role != "student"}
        return self.model_copy(update={"parts": parts | ({"student": part} if part else {})})
