"""Verdicts for texts that someone else wrote, through the same bulk path."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from raygen.decoding.interfaces import Tokens
from raygen.errors import BadRow
from raygen.models.shape import Facts
from raygen.tasks.parts import Parts
from raygen.tasks.records.alignment import align
from raygen.tasks.records.binding import RowReader
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.schema import Values
from raygen.tasks.records.survey import survey
from raygen.tasks.records.verdict import NUMBER, Ear, Verdict, judge
from raygen.tasks.records.writer import VERDICT_FIELDS
from raygen.tasks.writer import Binding, Outcome, Request
from raygen.text.words import split

MAX_CHECKED_WORDS = 2000
_TEXT = "(text)"


class Claim(NamedTuple):
    """A text and its record, as the listener sees them."""

    facts: Facts
    tokens: Tokens
    foreign: frozenset[str]
    unplaced: frozenset[str]


def claim(codec: Codec, values: Values, text: str) -> Claim:
    words = split(text)
    if len(words) > MAX_CHECKED_WORDS:
        raise BadRow(f"the text is longer than {MAX_CHECKED_WORDS:,} words")
    alignment = align(codec, values, words)
    facts = codec.table.audible(alignment.facts)
    tokens = codec.tokens(alignment.words)
    stray = codec.has_stray_number(alignment.words)
    foreign = alignment.foreign | {NUMBER} if stray else alignment.foreign
    return Claim(facts, tokens, foreign, alignment.unplaced)


def check(ear: Ear, claims: Sequence[Claim]) -> list[tuple[Verdict, float]]:
    """Each claim's verdict and log L(input | text)."""
    hearings = ear.hear([each.facts for each in claims], [each.tokens for each in claims])
    return [
        (
            judge(ear.codec.table, c.facts, [h.facts], foreign=c.foreign, unplaced=c.unplaced),
            h.logprob,
        )
        for c, h in zip(claims, hearings, strict=True)
    ]


class RecordChecker:
    extra_fields = VERDICT_FIELDS

    def __init__(self, codec: Codec, text_column: str, parts: Parts) -> None:
        self._codec = codec
        self._reader = RowReader(codec, {_TEXT: text_column})
        self._parts = parts
        self.expected_columns = self._reader.expected_columns

    def bind(self, sample: pa.Table) -> Binding:
        return self._reader.bind(sample)

    def parse(self, row: Mapping[str, Any]) -> Request:
        values, text = self._reader.read(row), str(row[_TEXT] or "")
        if not text.strip():
            raise BadRow("there is no text to check")
        return Request(claim(self._codec, values, text), [text, sorted(values.items())])

    def decode(self, keys: Sequence[Claim]) -> list[tuple[Verdict, float]]:
        return check(Ear(self._codec, self._parts["listener"]), keys)

    def render(self, request: Request, draft: tuple[Verdict, float]) -> Outcome:
        verdict, logprob = draft
        return Outcome(
            generated_text=request.content[0],
            status="unfaithful" if verdict.faults else "ok",
            detail=str(verdict) or None,
            listener_logprob=logprob,
            extra={kind: list(names) for kind, names in verdict._asdict().items()},
        )

    def survey(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return survey(self._codec, self._reader, rows)
