"""Torch modules, one a file. Each has a `kind`, and a `config` from which it is built again."""

from dataclasses import asdict
from typing import Any

from safetensors.torch import load

from raygen.errors import require_extra
from raygen.models.abstractor import Abstractor
from raygen.models.attribute_listener import AttributeListener
from raygen.models.attribute_speaker import AttributeSpeaker
from raygen.models.extractor import Extractor
from raygen.models.injtype import InjType
from raygen.models.list_decoder import ListShape
from raygen.models.list_seq2seq import ListSeq2Seq
from raygen.models.shape import FineTunedShape, Shape, TextShape
from raygen.models.tgen_listener import TGenListener
from raygen.models.tgen_speaker import TGenSpeaker

__all__ = [
    "FINE_TUNED",
    "Abstractor",
    "AttributeListener",
    "AttributeSpeaker",
    "Extractor",
    "InjType",
    "ListSeq2Seq",
    "ListShape",
    "Shape",
    "TGenListener",
    "TGenSpeaker",
    "TextShape",
    "describe",
    "restore",
]

FINE_TUNED = "fine-tuned"

_RECORDS = (AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker)
_KINDS: dict[str, tuple[Any, Any]] = {
    **{model.kind: (model, Shape) for model in _RECORDS},
    **{model.kind: (model, ListShape) for model in (InjType, ListSeq2Seq)},
    **{model.kind: (model, TextShape) for model in (Abstractor, Extractor)},
}


def describe(model: Any) -> dict[str, Any]:
    return {"kind": model.kind, "config": asdict(model.config)}


def restore(kind: str, config: dict[str, Any], weights: bytes) -> Any:
    """The model that `describe` described, ready to decode."""
    if kind == FINE_TUNED:
        require_extra("pretrained")
        from raygen.models.pretrained.finetuned import FineTuned

        tuned = FineTuned(FineTunedShape(**config))
        tuned.load_state_dict(load(weights))
        tuned.merge()
        return tuned.eval()
    build, shape = _KINDS[kind]
    model = build(shape(**config))
    model.load_state_dict(load(weights))
    return model.eval()
