"""The Arrow type that holds every JSON value of a column exactly."""

import json
from enum import Enum, auto
from typing import Any, TypeAlias

import pyarrow as pa

_MAX_DEPTH = 16
_MAX_KEYS = 256  # an object with more is a mapping, and would make a vast, empty struct


class Scalar(Enum):
    BOOL = auto()
    STRING = auto()
    FLOAT = auto()
    INT = auto()  # exact as a float too
    LONG = auto()
    MIXED = auto()  # no one type holds the values


# None while only nulls have been seen; a list holds the shape of its items.
Shape: TypeAlias = Scalar | list["Shape"] | dict[str, "Shape"] | None

_SCALARS = {bool: Scalar.BOOL, str: Scalar.STRING, float: Scalar.FLOAT}
_ARROW_TYPES = {
    Scalar.BOOL: pa.bool_(),
    Scalar.STRING: pa.string(),
    Scalar.FLOAT: pa.float64(),
    Scalar.INT: pa.int64(),
    Scalar.LONG: pa.int64(),
}
_NUMBERS = {
    frozenset({Scalar.INT, Scalar.FLOAT}): Scalar.FLOAT,
    frozenset({Scalar.INT, Scalar.LONG}): Scalar.LONG,
}


def widen(shape: Shape, value: Any, depth: int = 0) -> Shape:
    """`shape`, grown to hold `value` too."""
    if value is None or shape is Scalar.MIXED:
        return shape
    if isinstance(value, list | dict):
        return _widen_nested(shape, value, depth) if depth < _MAX_DEPTH else Scalar.MIXED
    scalar = _SCALARS.get(type(value)) or _integer(value)
    if shape is None or shape is scalar:
        return scalar
    if isinstance(shape, Scalar):
        return _NUMBERS.get(frozenset({shape, scalar}), Scalar.MIXED)
    return Scalar.MIXED


def _integer(value: int) -> Scalar:
    if abs(value) <= 2**53:
        return Scalar.INT
    return Scalar.LONG if -(2**63) <= value < 2**63 else Scalar.MIXED


def _widen_nested(shape: Shape, value: list[Any] | dict[str, Any], depth: int) -> Shape:
    if isinstance(value, list) and isinstance(shape, list | None):
        items = shape[0] if shape else None
        for item in value:
            items = widen(items, item, depth + 1)
        return [items]
    if isinstance(value, dict) and isinstance(shape, dict | None):
        fields = shape or {}
        for key, item in value.items():
            fields[key] = widen(fields.get(key), item, depth + 1)
        return fields if len(fields) <= _MAX_KEYS else Scalar.MIXED
    return Scalar.MIXED


def arrow_type(shape: Shape) -> pa.DataType | None:
    """None where no type that Parquet can store holds the values."""
    if shape is None:
        return pa.null()
    if isinstance(shape, list):
        items = arrow_type(shape[0])
        return None if items is None else pa.list_(items)
    if isinstance(shape, dict):
        fields = {key: arrow_type(inner) for key, inner in shape.items()}
        typed = fields and all(kind is not None for kind in fields.values())
        return pa.struct(fields.items()) if typed else None
    return _ARROW_TYPES.get(shape)


def as_string(value: Any) -> str | None:
    """A value of a mixed column: JSON, but a string is left unquoted unless it parses as JSON."""
    if value is None:
        return None
    if isinstance(value, str):
        try:
            json.loads(value)
        except (ValueError, RecursionError):
            return value
    return json.dumps(value, ensure_ascii=False)
