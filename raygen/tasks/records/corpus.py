"""The training data as steps hand it on: a codec, pairs of ids, and the development inputs."""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self

from raygen.decoding.interfaces import Tokens
from raygen.models.shape import Facts
from raygen.storage.location import Location
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.notation import Value
from raygen.tasks.steps import CODEC_FILE


class Pair(NamedTuple):
    facts: Facts
    tokens: Tokens


@dataclass(frozen=True)
class Corpus:
    codec: Codec
    training: list[Pair]
    validation: list[Pair]
    references: list[tuple[dict[str, Value], list[str]]]  # each development input's texts

    def save(self, folder: Location) -> None:
        (folder / CODEC_FILE).write_json(self.codec.model_dump())
        (folder / "pairs.json").write_bytes(json.dumps([self.training, self.validation]).encode())
        (folder / "references.json").write_json(self.references)

    @classmethod
    def load(cls, folder: Location) -> Self:
        training, validation = (
            [Pair(tuple(facts), tuple(tokens)) for facts, tokens in pairs]
            for pairs in (folder / "pairs.json").read_json()
        )
        references = [
            ({name: v if isinstance(v, str) else tuple(v) for name, v in values.items()}, texts)
            for values, texts in (folder / "references.json").read_json()
        ]
        codec = Codec.model_validate((folder / CODEC_FILE).read_json())
        return cls(codec, training, validation, references)
