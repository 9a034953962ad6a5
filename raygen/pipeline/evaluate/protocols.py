"""What differs between evaluation protocols: the inputs, text normalisation and extra scores."""

from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

import pyarrow as pa

from raygen.errors import BadRow
from raygen.metrics import coverage
from raygen.metrics.text import tidy
from raygen.pipeline.evaluate import columns
from raygen.storage.tables import longest_column
from raygen.tasks.entities import protocol as entities
from raygen.tasks.entities.lists import find_entities, read_entities
from raygen.tasks.records.table.notation import Record
from raygen.tasks.summary.sentences import summary_sentences

_MENTION = "(mention)"


class Protocol:
    """The protocol of the E2E NLG Challenge, and the base class of the others."""

    signatures: ClassVar[dict[str, str]] = {}  # of `own_scores`

    def known_inputs(self, table: pa.Table, file: str) -> list[str]:
        """The input columns that can be detected without knowing which column has the texts."""
        return []

    def records(self, table: pa.Table, names: Sequence[str]) -> list[Record]:
        return columns.records_of(table, names)

    def as_scored(self, record: Record, text: str) -> str:
        return tidy(text)

    def own_scores(self, records: Sequence[Record], texts: Sequence[str]) -> dict[str, float]:
        """The protocol's extra scores, which need no references."""
        return {}

    def coverage(self, records: Sequence[Record], texts: Sequence[str]) -> dict[str, float]:
        return coverage([record.values for record in records], list(map(tidy, texts)))


class _Entities(Protocol):
    """The protocol of the InjType paper."""

    signatures: ClassVar[dict[str, str]] = {"placed": entities.PLACED_SIGNATURE}

    def known_inputs(self, table: pa.Table, file: str) -> list[str]:
        return [find_entities(table, None, file)]

    def records(self, table: pa.Table, names: Sequence[str]) -> list[Record]:
        records = super().records(table, names)
        for at, cell in enumerate(table[names[0]].to_pylist()):
            with suppress(BadRow):  # a malformed input is used as plain text
                mentions, types = zip(*read_entities(cell), strict=True)
                records[at] = Record({_MENTION: mentions, "type": types})
        return records

    def as_scored(self, record: Record, text: str) -> str:
        return entities.as_scored(record.values.get(_MENTION, ()), text)

    def own_scores(self, records: Sequence[Record], texts: Sequence[str]) -> dict[str, float]:
        return {"placed": entities.placed([r.values.get(_MENTION, ()) for r in records], texts)}

    def coverage(self, records: Sequence[Record], texts: Sequence[str]) -> dict[str, float]:
        return {}


class _Summary(Protocol):
    """The protocol of Chen and Bansal (2018), with one sentence a line."""

    def known_inputs(self, table: pa.Table, file: str) -> list[str]:
        return [longest_column(table)]

    def records(self, table: pa.Table, names: Sequence[str]) -> list[Record]:
        cells = zip(*(map(tidy, columns.texts_of(table, name)) for name in names), strict=True)
        return [Record(dict(zip(names, row, strict=True))) for row in cells]

    def as_scored(self, record: Record, text: str) -> str:
        return "\n".join(summary_sentences(text))

    def coverage(self, records: Sequence[Record], texts: Sequence[str]) -> dict[str, float]:
        return {}


RULES = {"e2e": Protocol(), "entities": _Entities(), "summary": _Summary()}
