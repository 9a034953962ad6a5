"""Torch modules, one a file. Each has a `kind`, and a `config` from which it is built again."""

from dataclasses import asdict
from typing import Any

from safetensors.torch import load

from raygen.models.attribute_listener import AttributeListener
from raygen.models.attribute_speaker import AttributeSpeaker
from raygen.models.shape import Shape
from raygen.models.tgen_listener import TGenListener
from raygen.models.tgen_speaker import TGenSpeaker

__all__ = [
    "AttributeListener",
    "AttributeSpeaker",
    "Shape",
    "TGenListener",
    "TGenSpeaker",
    "describe",
    "restore",
]

KINDS: dict[str, Any] = {
    model.kind: model for model in (AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker)
}


def describe(model: Any) -> dict[str, Any]:
    return {"kind": model.kind, "config": asdict(model.config)}


def restore(kind: str, config: dict[str, Any], weights: bytes) -> Any:
    """The model that `describe` described, ready to decode."""
    model = KINDS[kind](Shape(**config))
    model.load_state_dict(load(weights))
    return model.eval()
