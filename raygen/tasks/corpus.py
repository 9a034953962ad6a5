"""The training data as steps hand it on. Each task adds its own examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, TypeAdapter

from raygen.storage.location import Location
from raygen.tasks.steps import CODEC_FILE

_FILE = "corpus.json"


@dataclass(frozen=True)
class SavedCorpus:
    codec: BaseModel

    def development_references(self) -> Sequence[tuple[Any, list[str]]]:
        """Each development input as the task's `request` takes it, with all of its texts."""
        raise NotImplementedError

    def as_row(self, input: Any) -> dict[str, Any]:
        """A development input as a row that the task can read."""
        raise NotImplementedError

    def development(self) -> list[tuple[dict[str, Any], str]]:
        pairs = self.development_references()
        return [(self.as_row(input), text) for input, texts in pairs for text in texts]

    def save(self, folder: Location) -> None:
        (folder / CODEC_FILE).write_json(self.codec.model_dump())
        (folder / _FILE).write_bytes(TypeAdapter(type(self)).dump_json(self))

    @classmethod
    def load(cls, folder: Location) -> Self:
        return TypeAdapter(cls).validate_json((folder / _FILE).read_bytes())
