"""The ways to choose a text, one a file. Importing this needs no torch."""

from pkgutil import resolve_name

from raygen.errors import Refused, suggest
from raygen.methods.base import Method

__all__ = ["METHODS", "Method", "find_method"]

_REGISTERED = (
    "base:Method",
    "reconstructor:Reconstructor",
    "ensemble:Ensemble",
    "distractor:Distractor",
    "mbr:MinimumBayesRisk",
)

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (resolve_name(f"{__name__}.{each}") for each in _REGISTERED)
}


def find_method(name: str) -> type[Method]:
    if name not in METHODS:
        raise Refused(f"there is no method {name!r}; {suggest(name, METHODS)}")
    return METHODS[name]
