"""The sections of a job file."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from raygen.config.part import PARTS, PartSettings
from raygen.config.resources import Resources
from raygen.config.shape import TableShape, Variants
from raygen.config.system import Decode, MethodName
from raygen.config.teacher import TEXT_COLUMN, Teacher
from raygen.config.tune import Tune
from raygen.section import Section

Role = Literal["name", "maker", "kind", "colour", "audience"]


class Data(Section):
    dataset: str | None = None  # its name in `raygen datasets`, to say how to get a missing file
    root: str = "."
    train: str
    dev: str | None = None
    test: str | None = None
    target: str
    input: str | None = None
    attributes: list[str] | None = Field(default=None, min_length=1)
    copied: list[str] = Field(default=[])
    paraphrased: list[str] = Field(default=[])
    roles: dict[Role, str | None] = Field(default={})  # None: no column has the role
    mend: bool = True
    grounded: bool = True  # learn only the wording that a row supports, and check claims
    vocabulary: int = Field(default=8000, ge=1)  # the most words that a speaker knows
    exemplars: int = Field(default=20000, ge=0)  # the most training pairs that a model keeps
    encoding: str = "utf-8"
    delimiter: str | None = None
    variants: Variants | None = None
    pairs: dict[str, str] = Field(default={})

    @property
    def shape(self) -> TableShape:
        return TableShape(variants=self.variants, pairs=self.pairs)


class CheckerSettings(Section):
    model: str | None = None  # the entailment model; by default, one for the texts' language


class SystemEntry(Section):
    """One of the task's presets by name, with changes; or, given a method, a new system."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")
    method: MethodName | None = None
    speaker: PartSettings | None = None
    decode: Decode = Decode()

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Generate(Section):
    model: str | None = None
    input: str
    output: str
    system: str | None = None
    method: MethodName | None = None
    attributes: list[str] | None = None  # for a language model to state
    decode: Decode = Decode()
    keep_column: str | None = None
    reuse: str | None = None
    retry_errors: bool = False
    limit: int | None = Field(default=None, ge=1)
    max_failed: float = Field(default=0.01, ge=0, le=1)
    encoding: str = "utf-8"
    delimiter: str | None = None


class Job(Section):
    task: Literal["records", "entities", "summary"] = "records"
    seed: int = Field(default=1, ge=0)
    seeds: list[NonNegativeInt] | None = Field(default=None, min_length=1)  # a whole run for each
    data: Data | None = None
    output: str | None = None
    teacher: Teacher | None = None
    speaker: PartSettings = PartSettings()
    listener: PartSettings = PartSettings()
    student: PartSettings = PartSettings()
    extractor: PartSettings = PartSettings()
    actor_critic: PartSettings = PartSettings()  # the extractor's second stage
    checker: CheckerSettings = CheckerSettings()
    decode: Decode = Decode()
    systems: list[SystemEntry] = Field(default=[SystemEntry(name="default")], min_length=1)
    tune: Tune = Tune()
    resources: Resources = Resources()
    generate: Generate | None = None

    @property
    def classes(self) -> list[str]:
        """The user's own, which this job may therefore import."""
        parts = [*(getattr(self, name) for name in PARTS), *(each.speaker for each in self.systems)]
        return [part.class_ for part in parts if part and part.class_]

    @model_validator(mode="before")
    @classmethod
    def _name_the_usual_columns(cls, values: Any) -> Any:
        data = values.get("data") if isinstance(values, dict) else None
        if isinstance(data, dict) and values.get("teacher") and data.get("target") is None:
            return values | {"data": data | {"target": TEXT_COLUMN}}
        if not isinstance(data, dict) or values.get("task") != "summary":
            return values
        named = {key: name for key, name in data.items() if name is not None}
        return values | {"data": {"input": "article", "target": "highlights"} | named}

    @field_validator("systems")
    @classmethod
    def _refuse_twins(cls, systems: list[SystemEntry]) -> list[SystemEntry]:
        names = [system.name for system in systems]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two systems are named {name!r}")
        return systems

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if self.seeds is None:
            return self
        if "seed" in self.model_fields_set:
            raise ValueError("give `seed` or `seeds`, not both")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("`seeds` has a seed twice")
        if self.teacher:
            raise ValueError("each of `seeds` would pay the teacher again: train on its texts.csv")
        if self.data is None or self.data.dev is None:
            raise ValueError("`seeds` needs data.dev, so that all are judged on the same rows")
        return self

    @model_validator(mode="after")
    def _have_work(self) -> Self:
        if self.data is not None and self.output is None:
            raise ValueError("a job with `data` needs `output`, the folder for its results")
        if self.data is not None and self.task != "records" and not self.data.shape.is_flat:
            raise ValueError("data.variants and data.pairs are for the records task")
        if self.teacher and (self.data is None or self.task != "records"):
            raise ValueError("`teacher` is for a records job, with a table in `data.train`")
        if self.data is None and (self.generate is None or self.generate.model is None):
            raise ValueError("a job needs `data` to train on, or `generate` with a `model`")
        return self
