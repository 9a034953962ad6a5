"""What every task does with a job's training, development and test tables."""

import logging
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from raygen.config import Data
from raygen.errors import BadRow, Refused
from raygen.storage.tables import ReadOptions

log = logging.getLogger(__name__)

R = TypeVar("R")
T = TypeVar("T")

MAX_TEXT_WORDS = 400
_MIN_INPUTS = 10
_MAX_DEVELOPMENT = 1000  # inputs
_REPORTED_CAUSES = 3


def read_options(data: Data) -> ReadOptions:
    expected = (data.target, data.input) if data.input else (data.target,)
    return ReadOptions(encoding=data.encoding, delimiter=data.delimiter, expected=expected)


def usable(rows: Sequence[R], example: Callable[[R], T], file: str) -> list[T]:
    """An example for each row. Those for which it raises `BadRow` are reported and left out."""
    examples, faults = [], defaultdict[str, list[int]](list)
    for number, row in enumerate(rows, start=1):
        try:
            examples.append(example(row))
        except BadRow as error:
            faults[str(error)].append(number)
    if not examples:
        first = "".join(f"; row 1: {cause}" for cause in list(faults)[:1])
        raise Refused(f"{file} has no usable rows{first}")
    if faults:
        commonest = sorted(faults.items(), key=lambda fault: -len(fault[1]))[:_REPORTED_CAUSES]
        causes = "; ".join(f"{len(own)} such as row {own[0]}: {cause}" for cause, own in commonest)
        log.warning("Left out %d of the rows of %s: %s", len(rows) - len(examples), file, causes)
    return examples


def require_enough(inputs: int) -> None:
    if inputs < _MIN_INPUTS:
        raise Refused(f"data.train has {inputs} distinct inputs; training needs {_MIN_INPUTS}")


def grouped(examples: Iterable[T], input: Callable[[T], Hashable]) -> list[list[T]]:
    """The examples of each distinct input, in order of first appearance."""
    groups = defaultdict(list)
    for example in examples:
        groups[input(example)].append(example)
    return list(groups.values())


def few_enough(inputs: list[T], rng: random.Random) -> list[T]:
    """As many development inputs as tuning can afford to decode."""
    return rng.sample(inputs, _MAX_DEVELOPMENT) if len(inputs) > _MAX_DEVELOPMENT else inputs


def hold_out(inputs: Sequence[T], rng: random.Random) -> tuple[list[T], list[T]]:
    """The inputs to train on, and a tenth of them for development."""
    if len(inputs) < 2:
        raise Refused("every training row has the same input, so none can be held out")
    shuffled = list(inputs)
    rng.shuffle(shuffled)
    count = min(max(len(shuffled) // 10, 1), _MAX_DEVELOPMENT)
    return shuffled[count:], shuffled[:count]
