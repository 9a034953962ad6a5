"""The training data as steps hand it on. Each task adds its own examples."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, TypeAdapter

from raygen.storage.location import Location
from raygen.tasks.steps import CODEC_FILE

_FILE = "corpus.json"


@dataclass(frozen=True)
class SavedCorpus:
    codec: BaseModel

    def development(self) -> list[tuple[dict[str, Any], str]]:
        """Each development input as a row that the task can read, with a text for it."""
        raise NotImplementedError

    def save(self, folder: Location) -> None:
        (folder / CODEC_FILE).write_json(self.codec.model_dump())
        (folder / _FILE).write_bytes(TypeAdapter(type(self)).dump_json(self))

    @classmethod
    def load(cls, folder: Location) -> Self:
        return TypeAdapter(cls).validate_json((folder / _FILE).read_bytes())
