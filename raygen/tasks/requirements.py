"""The one rule for which methods and settings have a meaning for a system."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from raygen.config import Decode
from raygen.decoding.options import Need
from raygen.errors import Refused
from raygen.methods import METHODS, Method

# A system uses these only if its method asks for them.
FOR_METHODS = frozenset({Need.LISTENER, Need.SECOND_SPEAKER, Need.CONTRAST})

USUAL = FOR_METHODS | {Need.SPEAKER, Need.STEPWISE}


@dataclass(frozen=True)
class Abilities:
    subject: str  # what has them, for messages
    has: frozenset[Need]

    def require(self, method: type[Method], keys: Iterable[str] = ()) -> None:
        """Refuse a method that cannot run, or a key of `decode` that would change nothing."""
        needs = method.needs if method is Method else method.needs | {Need.SPEAKER}
        for need in Need:
            if need in needs - self.has:
                raise Refused(
                    f"{self.subject} cannot use the {method.name} method: it needs {need}"
                )
        for key in keys:
            if not self.has_effect(key, method):
                other = self.first_method_with(key)
                raise Refused(
                    f"{key} has no effect on the {method.name} method: add --method {other}"
                )

    def has_effect(self, key: str, method: type[Method]) -> bool:
        is_known = key in Decode.model_fields or key in method.fields()
        return is_known and _needs(key) <= (self.has - FOR_METHODS) | method.needs

    def first_method_with(self, key: str) -> str:
        for name, method in METHODS.items():
            if self.has_effect(key, method):
                return name
        lacking = min(_needs(key) - self.has - FOR_METHODS)
        raise Refused(f"{key} has no effect on {self.subject}: it needs {lacking}")

    def settings_used(self, method: Method, decode: Decode) -> dict[str, Any]:
        """All that can change the texts, besides the model and the input."""
        values = decode.model_dump() | method.model_dump()
        used = {key: value for key, value in values.items() if self.has_effect(key, type(method))}
        return {"method": method.name} | used


def _needs(key: str) -> set[Need]:
    field = Decode.fields().get(key)  # an option of the user's own method is not among them
    return {each for each in field.metadata if isinstance(each, Need)} if field else set()
