"""Pragmatic text generation in bulk, on Ray."""

from typing import TYPE_CHECKING, Any

from raygen.errors import Failed, Refused

if TYPE_CHECKING:
    from raygen.pipeline.api import Model, load, run

__version__ = "0.1.0"
__all__ = ["Failed", "Model", "Refused", "load", "run"]


def __getattr__(name: str) -> Any:
    """The API is imported when it is first used, so that `raygen --help` needs no torch."""
    if name not in __all__:
        raise AttributeError(f"module 'raygen' has no attribute {name!r}")
    from raygen.pipeline import api

    return getattr(api, name)
