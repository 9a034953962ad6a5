"""What to search, and for what."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from raygen.config.part import PARTS, PartSettings
from raygen.config.system import Decode
from raygen.errors import Refused, suggest
from raygen.section import Section


class Range(Section):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _be_in_order(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) is above high ({self.high:g})")
        if self.log and self.low <= 0:
            raise ValueError("a log range must start above 0")
        return self


# Keys are those of `decode`, or training settings such as `speaker.learning_rate`.
Space = dict[str, list[Any] | Range]

_SECTIONS: dict[str, type[Section]] = {
    **dict.fromkeys(Decode.fields(), Decode),
    **{f"{part}.{key}": PartSettings for part in PARTS for key in PartSettings.fields()},
}


class Tune(Section):
    space: Space | None = None  # None: the task's own; empty: no search
    objective: str | list[str] = "bleu"  # several: their normalised mean
    floors: dict[str, float] | None = None  # the least that a winner must score, by metric
    trials: int = Field(default=30, ge=1)
    tolerance: float = Field(default=1, ge=0)  # in standard errors: what a cheaper winner may lose
    judge: str = "distilbert/distilgpt2"  # the language model of the metric `fluency`

    @property
    def metrics(self) -> list[str]:
        """Those that make up the objective."""
        return [self.objective] if isinstance(self.objective, str) else self.objective

    def for_fingerprint(self) -> dict[str, Any]:
        """A new key counts only when it is not at its default, so finished searches stay valid."""
        new = {"tolerance", "judge"}
        return self.model_dump(exclude=new) | self.model_dump(include=new, exclude_defaults=True)

    @field_validator("objective", mode="before")
    @classmethod
    def _name_a_metric(cls, objective: Any) -> Any:
        names = objective if isinstance(objective, list) else [objective]
        if not names or not all(isinstance(name, str) for name in names):
            raise ValueError("expected a metric such as bleu, or a list of metrics")
        return objective

    @field_validator("space", mode="before")
    @classmethod
    def _check_space(cls, space: Any) -> Any:
        if not isinstance(space, dict):
            return space
        checked: Space = {}
        for given, values in space.items():
            key = f"speaker.{given}" if f"speaker.{given}" in _SECTIONS else str(given)
            if key not in _SECTIONS:
                raise ValueError(f"unknown key {key!r}; {suggest(key, _SECTIONS)}")
            if key in checked:
                raise ValueError(f"{key} is given twice")
            try:
                checked[key] = _dimension(key, values)
            except Refused as error:
                raise ValueError(str(error)) from None
        return checked


def _dimension(key: str, values: Any) -> list[Any] | Range:
    if isinstance(values, list | tuple):
        if not values:
            raise Refused(f"{key}: the list is empty; give it values, or leave the key out")
        settings = [_setting(key, value) for value in values]
        if any(isinstance(each, list | dict) for each in settings):
            raise Refused(f"{key} holds several values itself, and so cannot be searched")
        return list(dict.fromkeys(settings))
    if not isinstance(values, dict | Range):
        raise Refused(f"{key}: expected a list such as [{values}], or {{low: ..., high: ...}}")
    bounds = Range.parse(values, source=key)
    if not all(type(_setting(key, end)) in (int, float) for end in (bounds.low, bounds.high)):
        raise Refused(f"{key}: a range is only for numbers; list the values instead")
    return bounds


def _setting(key: str, value: Any) -> Any:
    """`value` as the key's own section reads it."""
    name = key.rpartition(".")[2]
    try:
        return _SECTIONS[key].parse({name: value}).given()[name]
    except Refused as error:
        reason = str(error).removeprefix(f"{name}: ")
        raise Refused(f"{key} cannot be {value!r}: {reason}") from None
