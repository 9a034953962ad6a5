"""What a check says of a text."""

from typing import NamedTuple

import pyarrow as pa


class Span(NamedTuple):
    """A stretch of `generated_text`, in characters."""

    start: int
    end: int
    text: str


UNSUPPORTED = pa.field(
    "unsupported",
    pa.list_(pa.struct([("start", pa.int32()), ("end", pa.int32()), ("text", pa.string())])),
)
