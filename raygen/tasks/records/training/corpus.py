"""The training data as steps hand it on: a codec, pairs of ids, and the development inputs."""

from dataclasses import dataclass
from functools import cached_property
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

    def development_references(self) -> list[tuple[dict[str, Value], list[str]]]:
        return self.references

    def as_row(self, input: dict[str, Value]) -> dict[str, Any]:
        if column := self.codec.input_column:
            facts = {name: value for name, value in input.items() if name != ACT}
            return {column: format_record(Record(facts, str(input.get(ACT, ""))))}
        cells = {each.name: input.get(each.name) for each in self.codec.attributes}
        return {n: [v] if n in self._lists and isinstance(v, str) else v for n, v in cells.items()}

    @cached_property
    def _lists(self) -> set[str]:
        """The attributes that hold a list in some row, and so must in every row of a table."""
        return {n for values, _ in self.references for n in values if isinstance(values[n], tuple)}
