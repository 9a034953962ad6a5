"""Verdicts for texts that someone else wrote, through the same bulk path."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from raygen.checkers.check import check, require_checkable
from raygen.checkers.entailment import Entailment, download, pin
from raygen.checkers.row import Case
from raygen.checkers.verdict import FIELDS, NUMBER, Findings
from raygen.errors import BadRow
from raygen.storage.tables import find_column
from raygen.tasks.parts import Parts
from raygen.tasks.records.checking.hints import hints_for, row_of
from raygen.tasks.records.checking.nli import text_of, verdict_outcome
from raygen.tasks.records.checking.untrained import TEXT
from raygen.tasks.records.checking.verdict import SlotClassifier, judge
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.column_mapping import RowReader
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.profile import profile
from raygen.tasks.records.table.rows import read_columns
from raygen.tasks.records.table.schema import Values
from raygen.tasks.writer import ColumnMapping, Outcome, Request
from raygen.text.markup import visible
from raygen.text.words import split


def classify(
    classifier: SlotClassifier, examples: Iterable[tuple[Values, str]]
) -> dict[int, tuple[Findings, float]]:
    """The slot classifier's verdict and log L(input | text), by the index of each example.

    An example is left out if its text cannot be checked, or its row has an unseen value.
    """
    codec, aligned = classifier.codec, {}
    for at, (values, text) in enumerate(examples):
        with suppress(BadRow):
            require_checkable(text)
            aligned[at] = align(codec, values, split(visible(text)))
    facts = [codec.table.for_listener(each.facts) for each in aligned.values()]
    predictions = classifier.predict(facts, [codec.tokens(each.words) for each in aligned.values()])
    results = {}
    for (at, each), own, predicted in zip(aligned.items(), facts, predictions, strict=True):
        foreign = each.foreign | {NUMBER} if codec.has_stray_number(each.words) else each.foreign
        verdict = judge(
            codec.table, own, [predicted.facts], foreign=foreign, unplaced=each.unplaced
        )
        results[at] = verdict, predicted.logprob
    return results


class TextWithRow(NamedTuple):
    """A text with its row's values, in a form that can be a key."""

    text: str
    values: tuple[tuple[str, Any], ...]
    support: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, text: str, values: Values, support: Values) -> "TextWithRow":
        return cls(text, tuple(sorted(values.items())), tuple(sorted(support.items())))


class TextChecker:
    """The entailment model's check, helped by what a trained model knows of the table's wording."""

    def __init__(self, codec: Codec, parts: Parts) -> None:
        self._codec, self._parts = codec, parts
        pinned = codec.checker or pin(None, english=codec.english)
        self._entailment = Entailment(pinned, str(parts.device))
        self._context = list(dict.fromkeys([*codec.supporting, *codec.constants, *codec.ignored]))

    def map_columns(self, mapping: ColumnMapping, sample: pa.Table) -> ColumnMapping:
        """Adds the columns that only support claims. The driver downloads the model here."""
        download(self._entailment.pinned)
        free = [name for name in sample.column_names if name not in mapping.columns.values()]
        found = {name: column for name in self._context if (column := find_column(name, free))}
        return replace(mapping, columns=found | mapping.columns)

    def support(self, row: Mapping[str, Any]) -> Values:
        return read_columns(row, self._context)

    def judge(self, texts: Sequence[TextWithRow]) -> list[tuple[Findings, float | None]]:
        """The faults of each text, and log L(input | text) if the listener knows its values."""
        codec, cases, logprobs = self._codec, [], []
        classifier = SlotClassifier(codec, self._parts["listener"])
        classified = classify(classifier, ((dict(each.values), each.text) for each in texts))
        for at, each in enumerate(texts):
            values, support = dict(each.values), dict(each.support)
            verdict, logprob = classified.get(at, (None, None))
            hints = hints_for(codec, values, support, visible(each.text), verdict)
            cases.append(Case(row_of(codec, values, support), each.text, hints))
            logprobs.append(logprob)
        return list(zip(check(self._entailment, cases), logprobs, strict=True))


class RecordChecker:
    extra_fields = FIELDS

    def __init__(self, codec: Codec, text_column: str, parts: Parts) -> None:
        self._codec = codec
        self._reader = RowReader(codec, {TEXT: text_column})
        self._checker = TextChecker(codec, parts)
        self.expected_columns = self._reader.expected_columns

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        return self._checker.map_columns(self._reader.map_columns(sample), sample)

    def parse(self, row: Mapping[str, Any]) -> Request:
        written = TextWithRow.of(
            text_of(row[TEXT]), self._reader.read(row), self._checker.support(row)
        )
        return Request(written, list(written))

    def decode(self, keys: Sequence[TextWithRow]) -> list[tuple[Findings, float | None]]:
        return self._checker.judge(keys)

    def render(self, request: Request, draft: tuple[Findings, float | None]) -> Outcome:
        return verdict_outcome(request.content[0], *draft)

    def recheck(self, requests: Sequence[Request], earlier: Sequence[Outcome]) -> list[Outcome]:
        """An older release did not look for unsupported claims, so the texts are judged again."""
        drafts = self.decode([TextWithRow(*request.content) for request in requests])
        return list(map(self.render, requests, drafts))

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return profile(self._codec, self._reader, rows)
