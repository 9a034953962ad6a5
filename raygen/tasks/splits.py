"""What every task does with a job's training, development and test tables."""

import random
from collections.abc import Sequence
from typing import TypeVar

from raygen.config import Data
from raygen.errors import Refused
from raygen.storage.tables import ReadOptions

T = TypeVar("T")

MIN_INPUTS = 10
MAX_DEVELOPMENT_INPUTS = 1000
MAX_TEXT_WORDS = 400


def read_options(data: Data) -> ReadOptions:
    expected = (data.target, data.input) if data.input else (data.target,)
    return ReadOptions(encoding=data.encoding, delimiter=data.delimiter, expected=expected)


def hold_out(inputs: Sequence[T], rng: random.Random) -> tuple[list[T], list[T]]:
    """The inputs to train on, and a tenth of them for development."""
    if len(inputs) < 2:
        raise Refused("every training row has the same input, so none can be held out")
    shuffled = list(inputs)
    rng.shuffle(shuffled)
    count = min(max(len(shuffled) // 10, 1), MAX_DEVELOPMENT_INPUTS)
    return shuffled[count:], shuffled[:count]
