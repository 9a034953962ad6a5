"""A system of a records model, as the bulk path uses it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from raygen.checkers.entailment import download, pin
from raygen.checkers.verdict import FIELDS, UNSUPPORTED, Findings, Span
from raygen.config import System
from raygen.tasks.parts import Parts
from raygen.tasks.records.checking.checker import TextChecker
from raygen.tasks.records.checking.unvetted import Text, find_unsupported, values_of
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.column_mapping import RowReader
from raygen.tasks.records.composer import Composer, Draft, choose
from raygen.tasks.records.distractors import Distractors
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.profile import profile
from raygen.tasks.records.proposer import Brief, Proposer
from raygen.tasks.records.table.schema import Values
from raygen.tasks.writer import SCORES, ColumnMapping, Outcome, Request, Status, candidates_field
from raygen.text.words import split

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
        unvetted = codec.checks_claims and codec.wordings is None
        self._checker = TextChecker(codec, parts) if unvetted else None
        self._lists_candidates = bool(system.decode.n_best or system.decode.samples)

    @property
    def expected_columns(self) -> Sequence[str]:
        return self._reader.expected_columns

    @property
    def extra_fields(self) -> Sequence[pa.Field]:
        return [*FIELDS, candidates_field()] if self._lists_candidates else FIELDS

    @cached_property
    def composer(self) -> Composer:
        return Composer(
            Proposer(self._codec, self._parts, self._system.method), self._system.decode
        )

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        if self._checker:
            download(pin(None, english=self._codec.english))
        return self._reader.map_columns(sample)

    def parse(self, row: Mapping[str, Any]) -> Request:
        self._reader.require_constants(row)
        return self.request(self._reader.read(row), self._reader.read_record(row.get(_RIVAL)))

    def request(self, values: Values, rival: Values) -> Request:
        facts, fillers = self._codec.encode(values)
        brief = Brief(facts, self._distractors.of(values, rival) if self._contrasts else None)
        return Request(brief, [brief, sorted(fillers.items())])

    def decode(self, keys: Sequence[Brief]) -> list[list[Draft]]:
        method, decode = self._system.method, self._system.decode
        self._parts.load()
        drafts = [
            choose(self._codec, brief.facts, outline, method, decode)
            for brief, outline in zip(keys, self.composer.search(keys), strict=True)
        ]
        if self._checker:
            texts = [(brief.facts, each[0].words) for brief, each in zip(keys, drafts, strict=True)]
            found = self._unsupported(texts)
            for each, unsupported in zip(drafts, found, strict=True):
                each[0] = replace(each[0], unsupported=unsupported)
        return drafts

    def render(self, request: Request, draft: list[Draft]) -> Outcome:
        fillers, best = dict(request.content[1]), draft[0]
        texts = [self._codec.text(each.words, fillers) for each in draft]
        spans = tuple(self._span(best.words, each, fillers) for each in best.unsupported)
        findings = Findings(*best.verdict, spans)
        extra: dict[str, Any] = findings.columns()
        if not self._codec.checks_claims:
            extra[UNSUPPORTED.name] = None
        if self._lists_candidates:
            extra["candidates"] = [
                {"text": text} | {name: getattr(each, name) for name in SCORES}
                for text, each in zip(texts, draft, strict=True)
            ]
        status: Status = "ok" if best.finished else "truncated"
        cut = "" if best.finished else "the text reached the limit on its length"
        return Outcome(
            generated_text=texts[0],
            status="unfaithful" if findings.faults else status,
            detail="; ".join(filter(None, [str(findings), cut])) or None,
            speaker_logprob=best.speaker_logprob,
            listener_logprob=best.listener_logprob,
            score=best.score,
            extra=extra,
        )

    def recheck(self, requests: Sequence[Request], earlier: Sequence[Outcome]) -> list[Outcome]:
        """Look for unsupported claims in texts that were written into an output of format 1."""
        codec, texts, fillers = self._codec, [], []
        for request, outcome in zip(requests, earlier, strict=True):
            facts = request.content[0].facts
            values = values_of(codec, facts, dict(request.content[1]))
            aligned = align(codec, values, split(outcome.generated_text or ""), foreign=False)
            texts.append((facts, aligned.words))
            fillers.append(aligned.fillers)
        outcomes = []
        found = self._unsupported(texts)
        for old, (_, words), own, claims in zip(earlier, texts, fillers, found, strict=True):
            outcomes.append(old.with_unsupported([self._span(words, c, own) for c in claims]))
        return outcomes

    def _unsupported(self, texts: Sequence[Text]) -> list[tuple[range, ...]]:
        assert self._checker, "other models need no entailment model, and wrote no format 1"
        return find_unsupported(
            self._checker, SlotClassifier(self._codec, self._parts["listener"]), texts
        )

    def _span(self, words: Sequence[str], claim: range, fillers: Mapping[int, str]) -> Span:
        """Where some of a draft's words are in the text, once the row's values are in it."""
        before, through = (
            self._codec.text(words[:at], fillers) for at in (claim.start, claim.stop)
        )
        text = through[len(before) :].lstrip()
        return Span(len(through) - len(text), len(through), text)

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return profile(self._codec, self._reader, rows)
