"""Verdicts for texts that someone else wrote, through the same bulk path."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from raygen.checkers import check as claims
from raygen.checkers.entailment import Entailment, download, pin
from raygen.checkers.record import Case
from raygen.checkers.verdict import FIELDS, NUMBER, Findings
from raygen.decoding.interfaces import Tokens
from raygen.errors import BadRow
from raygen.models.shape import Facts
from raygen.storage.tables import find_column
from raygen.tasks.parts import Parts
from raygen.tasks.records.checking.hints import hints_for, record_of
from raygen.tasks.records.checking.nli import text_of, verdict_outcome
from raygen.tasks.records.checking.untrained import TEXT
from raygen.tasks.records.checking.verdict import SlotClassifier, Verdict, judge
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.column_mapping import RowReader
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.profile import profile
from raygen.tasks.records.table.rows import read_columns
from raygen.tasks.records.table.schema import Values
from raygen.tasks.writer import ColumnMapping, Outcome, Request
from raygen.text.markup import visible
from raygen.text.words import split


class Claim(NamedTuple):
    """A text and its record, as the listener sees them."""

    facts: Facts
    tokens: Tokens
    foreign: frozenset[str]
    unplaced: frozenset[str]


def claim(codec: Codec, values: Values, text: str) -> Claim:
    claims.require_checkable(text)
    alignment = align(codec, values, split(visible(text)))
    facts = codec.table.audible(alignment.facts)
    tokens = codec.tokens(alignment.words)
    stray = codec.has_stray_number(alignment.words)
    foreign = alignment.foreign | {NUMBER} if stray else alignment.foreign
    return Claim(facts, tokens, foreign, alignment.unplaced)


def check(classifier: SlotClassifier, claims: Sequence[Claim]) -> list[tuple[Verdict, float]]:
    """Each claim's verdict and log L(input | text)."""
    predictions = classifier.predict(
        [each.facts for each in claims], [each.tokens for each in claims]
    )
    return [
        (
            judge(
                classifier.codec.table, c.facts, [h.facts], foreign=c.foreign, unplaced=c.unplaced
            ),
            h.logprob,
        )
        for c, h in zip(claims, predictions, strict=True)
    ]


class Written(NamedTuple):
    """A text with its row's values, in a form that can be a key."""

    text: str
    values: tuple[tuple[str, Any], ...]
    support: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, text: str, values: Values, support: Values) -> "Written":
        return cls(text, tuple(sorted(values.items())), tuple(sorted(support.items())))


class TextChecker:
    """The entailment model's check, helped by what a trained model knows of the table's wording."""

    def __init__(self, codec: Codec, parts: Parts) -> None:
        self._codec, self._parts = codec, parts
        pinned = codec.checker or pin(None, english=codec.english)
        self._entailment = Entailment(pinned, str(parts.device))
        self._context = list(dict.fromkeys([*codec.supporting, *codec.constants, *codec.ignored]))

    def map_columns(self, binding: ColumnMapping, sample: pa.Table) -> ColumnMapping:
        """With the columns that only support claims. The driver downloads the model here."""
        download(self._entailment.pinned)
        free = [name for name in sample.column_names if name not in binding.columns.values()]
        found = {name: column for name in self._context if (column := find_column(name, free))}
        return replace(binding, columns=found | binding.columns)

    def support(self, row: Mapping[str, Any]) -> Values:
        return read_columns(row, self._context)

    def judge(self, texts: Sequence[Written]) -> list[tuple[Findings, float | None]]:
        """The faults of each text, and log L(input | text) if the listener knows its values."""
        codec, known = self._codec, {}
        classifier = SlotClassifier(codec, self._parts["listener"])
        for each in texts:
            try:
                known[each] = claim(codec, dict(each.values), each.text)
            except BadRow:
                continue  # a value that training never had is left to the entailment model
        heard = dict(zip(known, check(classifier, list(known.values())), strict=True))
        cases = []
        for each in texts:
            values, support = dict(each.values), dict(each.support)
            verdict = heard[each][0] if each in heard else None
            hints = hints_for(codec, values, support, visible(each.text), verdict)
            cases.append(Case(record_of(codec, values, support), each.text, hints))
        logprobs = [heard[each][1] if each in heard else None for each in texts]
        return list(zip(claims.check(self._entailment, cases), logprobs, strict=True))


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
        written = Written.of(text_of(row[TEXT]), self._reader.read(row), self._checker.support(row))
        return Request(written, list(written))

    def decode(self, keys: Sequence[Written]) -> list[tuple[Findings, float | None]]:
        return self._checker.judge(keys)

    def render(self, request: Request, draft: tuple[Findings, float | None]) -> Outcome:
        return verdict_outcome(request.content[0], *draft)

    def recheck(self, requests: Sequence[Request], earlier: Sequence[Outcome]) -> list[Outcome]:
        """An older release's verdicts saw no invented claim, so the texts are judged again."""
        drafts = self.decode([Written(*request.content) for request in requests])
        return list(map(self.render, requests, drafts))

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return profile(self._codec, self._reader, rows)
