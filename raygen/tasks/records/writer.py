"""A system of a records model, as the bulk path uses it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from raygen.config import System
from raygen.tasks.parts import Parts
from raygen.tasks.records.binding import RowReader
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.composer import Composer, Draft, choose
from raygen.tasks.records.distractors import Distractors
from raygen.tasks.records.proposer import Brief, Proposer
from raygen.tasks.records.schema import Values
from raygen.tasks.records.survey import survey
from raygen.tasks.records.verdict import Verdict
from raygen.tasks.writer import SCORES, Binding, Outcome, Request, Status, candidates_field

VERDICT_FIELDS = [pa.field(kind, pa.list_(pa.string())) for kind in Verdict._fields]

_RIVAL = "(rival)"


class RecordWriter:
    def __init__(self, codec: Codec, system: System, parts: Parts) -> None:
        self._codec = codec
        self._system = system
        self._parts = parts
        self._distractors = Distractors(codec.table, system.decode.distractor)
        self._contrasts = system.method == "distractor"
        rival = self._distractors.column if self._contrasts else None
        self._reader = RowReader(codec, {_RIVAL: rival} if rival else {})
        self._lists_candidates = bool(system.decode.n_best or system.decode.samples)

    @property
    def expected_columns(self) -> Sequence[str]:
        return self._reader.expected_columns

    @property
    def extra_fields(self) -> Sequence[pa.Field]:
        return [*VERDICT_FIELDS, candidates_field()] if self._lists_candidates else VERDICT_FIELDS

    @cached_property
    def composer(self) -> Composer:
        return Composer(
            Proposer(self._codec, self._parts, self._system.method), self._system.decode
        )

    def bind(self, sample: pa.Table) -> Binding:
        return self._reader.bind(sample)

    def parse(self, row: Mapping[str, Any]) -> Request:
        return self.request(self._reader.read(row), self._reader.read_record(row.get(_RIVAL)))

    def request(self, values: Values, rival: Values) -> Request:
        self._codec.require_enough(values)
        facts, fillers = self._codec.table.encode(values)
        brief = Brief(facts, self._distractors.of(values, rival) if self._contrasts else None)
        return Request(brief, [brief, sorted(fillers.items())])

    def decode(self, keys: Sequence[Brief]) -> list[list[Draft]]:
        method, decode = self._system.method, self._system.decode
        self._parts.load()
        return [
            choose(self._codec, brief.facts, outline, method, decode)
            for brief, outline in zip(keys, self.composer.search(keys), strict=True)
        ]

    def render(self, request: Request, draft: list[Draft]) -> Outcome:
        fillers, best = dict(request.content[1]), draft[0]
        texts = [self._codec.text(each.words, fillers) for each in draft]
        extra: dict[str, Any] = {
            kind: list(names) for kind, names in best.verdict._asdict().items()
        }
        if self._lists_candidates:
            extra["candidates"] = [
                {"text": text} | {name: getattr(each, name) for name in SCORES}
                for text, each in zip(texts, draft, strict=True)
            ]
        status: Status = "ok" if best.finished else "truncated"
        cut = "" if best.finished else "the text reached the limit on its length"
        return Outcome(
            generated_text=texts[0],
            status="unfaithful" if best.verdict.faults else status,
            detail="; ".join(filter(None, [str(best.verdict), cut])) or None,
            speaker_logprob=best.speaker_logprob,
            listener_logprob=best.listener_logprob,
            score=best.score,
            extra=extra,
        )

    def survey(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return survey(self._codec, self._reader, rows)
