"""The training data as steps hand it on: a codec, pairs of ids, and the development inputs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from raygen.decoding.interfaces import Tokens
from raygen.models.shape import Facts
from raygen.storage.location import Location
from raygen.tasks.corpus import SavedCorpus
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.support import SUPPORT_FILE, Support
from raygen.tasks.records.table.notation import ACT, Record, Value, format_record


class Pair(NamedTuple):
    facts: Facts
    tokens: Tokens


@dataclass(frozen=True)
class Corpus(SavedCorpus):
    codec: Codec
    training: list[Pair]
    validation: list[Pair]
    references: list[tuple[dict[str, Value], list[str]]]  # each development input's texts
    support: Support | None = None  # None if the texts were not cut

    def save(self, folder: Location) -> None:
        super().save(folder)
        if self.support:
            (folder / SUPPORT_FILE).write_json(self.support.model_dump())

    def development(self) -> list[tuple[dict[str, Any], str]]:
        listed = {
            n for values, _ in self.references for n in values if isinstance(values[n], tuple)
        }

        def row(values: dict[str, Value]) -> dict[str, Any]:
            if column := self.codec.input_column:
                facts = {name: value for name, value in values.items() if name != ACT}
                return {column: format_record(Record(facts, str(values.get(ACT, ""))))}
            cells = {each.name: values.get(each.name) for each in self.codec.attributes}
            return {n: [v] if n in listed and isinstance(v, str) else v for n, v in cells.items()}

        return [(row(values), text) for values, texts in self.references for text in texts]
