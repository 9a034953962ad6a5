"""Torch modules, one a file. Each has a `kind`, and a `config` from which it can be rebuilt."""

from collections.abc import Sequence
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
from raygen.models.list_listener import ListListener
from raygen.models.list_seq2seq import ListSeq2Seq
from raygen.models.plugins import find_class, name_of
from raygen.models.shape import FineTunedShape, Shape, TextShape
from raygen.models.student import Student, StudentShape
from raygen.models.tgen_listener import TGenListener
from raygen.models.tgen_speaker import TGenSpeaker

__all__ = [
    "FINE_TUNED",
    "OWN_CLASS",
    "Abstractor",
    "AttributeListener",
    "AttributeSpeaker",
    "Extractor",
    "InjType",
    "ListListener",
    "ListSeq2Seq",
    "ListShape",
    "Shape",
    "Student",
    "StudentShape",
    "TGenListener",
    "TGenSpeaker",
    "TextShape",
    "describe",
    "restore",
]

FINE_TUNED = "fine-tuned"
OWN_CLASS = "own-class"

_RECORDS = (AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker)
_KINDS: dict[str, tuple[Any, Any]] = {
    **{model.kind: (model, Shape) for model in _RECORDS},
    **{model.kind: (model, ListShape) for model in (InjType, ListListener, ListSeq2Seq)},
    **{model.kind: (model, TextShape) for model in (Abstractor, Extractor)},
    Student.kind: (Student, StudentShape),
}
_SHAPES = {shape.__name__: shape for _, shape in _KINDS.values()}


def describe(model: Any) -> dict[str, Any]:
    config = asdict(model.config)
    if type(model).__module__.startswith(f"{__name__}."):
        return {"kind": model.kind, "config": config}
    own = {"name": name_of(type(model)), "shape": type(model.config).__name__, "values": config}
    return {"kind": OWN_CLASS, "config": own}


def restore(kind: str, config: dict[str, Any], weights: bytes, classes: Sequence[str] = ()) -> Any:
    """Rebuild a model from `describe`'s output. A user's class is imported only if in `classes`."""
    if kind == FINE_TUNED:
        require_extra("pretrained")
        from raygen.models.pretrained.finetuned import FineTuned

        tuned = FineTuned(FineTunedShape(**config))
        tuned.load_state_dict(load(weights))
        tuned.merge()
        return tuned.eval()
    if kind == OWN_CLASS:
        build, shape = find_class(config["name"], classes), _SHAPES[config["shape"]]
        config = config["values"]
    else:
        build, shape = _KINDS[kind]
    model = build(shape(**config))
    model.load_state_dict(load(weights))
    return model.eval()
