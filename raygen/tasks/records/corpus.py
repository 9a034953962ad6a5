"""The training data as steps hand it on: a codec, pairs of ids, and the development inputs."""

from dataclasses import dataclass
from typing import NamedTuple

from raygen.decoding.interfaces import Tokens
from raygen.models.shape import Facts
from raygen.tasks.corpus import SavedCorpus
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.notation import Value


class Pair(NamedTuple):
    facts: Facts
    tokens: Tokens


@dataclass(frozen=True)
class Corpus(SavedCorpus):
    codec: Codec
    training: list[Pair]
    validation: list[Pair]
    references: list[tuple[dict[str, Value], list[str]]]  # each development input's texts
