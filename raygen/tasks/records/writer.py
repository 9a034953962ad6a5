"""The records task: a row's attributes, stated in words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import pyarrow as pa

from raygen.checkers.entailment import download, pin
from raygen.checkers.verdict import FIELDS, UNSUPPORTED, Findings, Span
from raygen.decoding.batches import score_pairs
from raygen.decoding.generator import Generator, Text, likely
from raygen.decoding.options import Need, SearchOptions
from raygen.decoding.texts import Candidate, NBest, Score, Source, candidates_of
from raygen.models.shape import Facts
from raygen.tasks.parts import Parts
from raygen.tasks.records.checking.checker import TextChecker
from raygen.tasks.records.checking.slots import Evidence, SlotChecker, slot_errors
from raygen.tasks.records.checking.stand_ins import find_unsupported, values_of
from raygen.tasks.records.checking.verdict import LISTENER_BATCH, SlotClassifier
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.column_mapping import RowReader
from raygen.tasks.records.distractors import Distractors
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.groups import divide
from raygen.tasks.records.paraphrases import STYLES, restyled, with_paraphrases
from raygen.tasks.records.profile import profile
from raygen.tasks.records.speaker import (
    FineTunedSpeaker,
    RecordSpeaker,
    StudentSpeaker,
    as_text,
    describe,
)
from raygen.tasks.records.table.notation import ACT, cell_text
from raygen.tasks.records.table.schema import PLACED, Values
from raygen.tasks.task import Decoding, TrainedWriter
from raygen.tasks.writer import ColumnMapping, Outcome, Request
from raygen.text.words import split

_RIVAL = "(rival)"


class RecordWriter(TrainedWriter):
    codec: Codec
    adapters = (RecordSpeaker, FineTunedSpeaker)
    own_fields = FIELDS
    fills_in_values = True

    def __init__(self, codec: Codec, parts: Parts, decoding: Decoding) -> None:
        super().__init__(codec, parts, decoding)
        self.checker = SlotChecker(codec, parts)
        self._distractors = Distractors(codec.table, self.distractor_setting)
        rival = self._distractors.column
        self._reader = RowReader(codec, {_RIVAL: rival} if rival else {})
        self.expected_columns = self._reader.expected_columns
        # A model of format 1 keeps no verdicts on its wordings, so its texts need the full check.
        needs_entailment = codec.checks_claims and codec.wordings is None
        self._claim_checker = TextChecker(codec, parts) if needs_entailment else None

    @cached_property
    def student(self) -> StudentSpeaker | None:
        if "student" not in self.parts or not self.settings.student:
            return None
        model = self.parts["student"]
        codec = self.codec.updated(words=model.config.words)
        # The other settings only steer the system's search, and so show in what it taught.
        limits = self.settings.model_dump(include={"max_new_tokens", "no_repeat"})
        options = SearchOptions(verify=True, **limits)
        return StudentSpeaker(model, options, self.parts.device, codec)

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        if self._claim_checker:
            download(pin(None, english=self.codec.english))
        return self._reader.map_columns(sample)

    def parse(self, row: Mapping[str, Any]) -> Request:
        self._reader.require_constants(row)
        values = self._reader.read(row)
        return self._request(values, self._reader.read_record(row[_RIVAL]) if _RIVAL in row else {})

    def request(self, input: Values) -> Request:
        return self._request(self.codec.to_state(input), {})

    def _request(self, values: Values, rival: Values) -> Request:
        facts, fillers = self.codec.encode(values)
        source = Source(
            facts, self._distractors.of(values, rival) if self.method.contrasts else None
        )
        return Request(source, [source, sorted(fillers.items())])

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return profile(self.codec, self._reader, rows)

    def sources(self, keys: Sequence[Source]) -> list[list[Source]]:
        """State a record plainly if it lacks what training always had, and split a wide one."""
        codec = self.codec
        return [
            [key._replace(use_fallback=True)]
            if codec.gap(codec.table.stated(key.input)) and self.fallback(key, [])
            else divide(codec, key, codec.widest)
            for key in keys
        ]

    def values(self, request: Request) -> list[tuple[str, str]]:
        values = values_of(self.codec, request.content[0].input, dict(request.content[1]))
        return [(name, cell_text(values, name)) for name in values]

    def facts(self, source: Source) -> list[tuple[str, str]]:
        return describe(self.codec, source.input)

    def listener(self, nbests: Sequence[NBest]) -> list[Score]:
        # TGen's reranker or the user's own listener ranks, but the verdicts stay with raygen's.
        has_own = "rescorer" in self.parts and Need.SECOND_SPEAKER not in self.method.needs
        known = [each.listener_logprob for each in candidates_of(nbests)]
        if not has_own and None not in known:  # the check has read them all, as a student's texts
            return [Score(logprob, logprob) for logprob in known if logprob is not None]
        model, codec = self.parts["rescorer" if has_own else "listener"], self.codec
        facts = [codec.table.for_listener(nbest[0].source.input) for nbest in nbests]
        pairs = [
            (own, codec.tokens(each.words))
            for own, nbest in zip(facts, nbests, strict=True)
            for each in nbest
        ]
        logprobs = score_pairs(model, pairs, lambda _: LISTENER_BATCH)
        return list(map(Score, logprobs, logprobs))

    def retry_distractor(self, failed: NBest) -> Facts:
        """What the best candidate was predicted to say, so that the retry moves away from it."""
        table, facts = self.codec.table, failed[0].source.input
        predicted = _evidence(min(failed, key=lambda each: each.faults)).predicted
        slots = zip(table.slots, facts, table.for_listener(facts), predicted, strict=True)
        return tuple(
            own if slot.attribute == ACT or said == meant == PLACED else said
            for slot, own, meant, said in slots
        )

    def fallback(self, source: Source, failed: NBest) -> Candidate | None:
        """The facts in plain sentences."""
        codec = self.codec
        if codec.plain is None or codec.table.asks(source.input) or self._hit_the_limit(failed):
            return None
        opening, rest = codec.plain.sentences(codec.table, source.input)
        words = (*opening, *rest)
        usual = Candidate(source, as_text(words), words, codec.tokens(words), is_fallback=True)
        ways = (restyled(codec, usual, style) for style in range(STYLES * bool(self.settings.ban)))
        return next((each for each in ways if not self.ban.check(self, [each])[0].faults), usual)

    def split(self, failed: NBest) -> list[Source]:
        source = failed[0].source
        halves = divide(self.codec, source, len(self.codec.table.stated(source.input)) - 1)
        return halves if len(halves) > 1 and not self._hit_the_limit(failed) else []

    def _hit_the_limit(self, failed: NBest) -> bool:
        """Neither splitting the record nor a fallback can help when max_new_tokens cut the text."""
        return bool(self.settings.max_new_tokens) and any(each.limits for each in failed)

    def decode(self, keys: Sequence[Source]) -> list[list[Text]]:
        drafts = self._avoiding_bans(keys) if self.settings.ban else self._drafts(keys)
        if self._claim_checker:
            best = [
                _judged(self.codec, key, text)
                for key, texts in zip(keys, drafts, strict=True)
                for text in texts[: self.choices]
            ]
            found = self._unsupported([(each.facts, each.words) for each in best])
            for each, claims in zip(best, found, strict=True):
                each.claims = claims
        return drafts

    def _drafts(self, keys: Sequence[Source]) -> list[list[Text]]:
        drafts = super().decode(keys)
        varies = self.settings.variety or self.settings.ban
        return [with_paraphrases(self.codec, texts) for texts in drafts] if varies else drafts

    def _avoiding_bans(self, keys: Sequence[Source]) -> list[list[Text]]:
        """A small model that is forced off its wording loses its grammar, so that comes last."""
        found = self._unbanned.search(self.sources(keys))
        drafts = []
        for texts in self._unbanned.select(found, max(self.settings.wanted, self.choices)):
            drafts.append(list(filter(self._is_clean, with_paraphrases(self.codec, likely(texts)))))
        failed = [at for at, texts in enumerate(drafts) if not texts]
        for at, texts in zip(failed, self._drafts([keys[at] for at in failed]), strict=True):
            drafts[at] = texts
        return drafts

    @cached_property
    def _unbanned(self) -> Generator:
        decoding = Decoding(self.settings.updated({"ban": []}), self.method, self.user_checkers)
        return RecordWriter(self.codec, self.parts, decoding).generator

    def _is_clean(self, text: Text) -> bool:
        banned = any(each.faults for each in self.ban.check(self, text.segments))
        return not banned and not any(each.faults for each in text.segments)

    def realise(self, request: Request, text: Text) -> Outcome:
        judged, fillers = _judged(self.codec, request.content[0], text), dict(request.content[1])
        words, findings = judged.words, judged.errors
        if judged.claims:
            spans = tuple(self._span(words, claim, fillers) for claim in judged.claims)
            findings = findings._replace(unsupported=spans)
        faults = str(findings) if findings.faults else ""
        extra = findings.columns() | ({} if self.codec.checks_claims else {UNSUPPORTED.name: None})
        return self.outcome(text, self.codec.text(words, fillers), faults=faults, extra=extra)

    def own_scores(
        self, requests: Sequence[Request], outcomes: Sequence[Outcome]
    ) -> dict[str, float]:
        """By the check, in percent: rows with no fault, and facts that are stated."""
        facts = sum(len(self.codec.table.stated(each.content[0].input)) for each in requests)
        unstated = sum(len(each.extra["missing"] + each.extra["wrong"]) for each in outcomes)
        faithful = fmean(each.status != "unfaithful" for each in outcomes)
        return {"faithful": 100 * faithful, "coverage": 100 * (1 - unstated / facts)}

    def recheck(self, requests: Sequence[Request], earlier: Sequence[Outcome]) -> list[Outcome]:
        """Look for unsupported claims in texts that were written into an output of format 1."""
        codec, texts, fillers = self.codec, [], []
        for request, outcome in zip(requests, earlier, strict=True):
            facts = request.content[0].input
            values = values_of(codec, facts, dict(request.content[1]))
            aligned = align(codec, values, split(outcome.generated_text or ""), foreign=False)
            texts.append((facts, aligned.words))
            fillers.append(aligned.fillers)
        found = zip(earlier, texts, fillers, self._unsupported(texts), strict=True)
        return [
            old.with_unsupported([self._span(words, claim, own) for claim in claims])
            for old, (_, words), own, claims in found
        ]

    def _unsupported(self, texts: Sequence[tuple[Facts, Sequence[str]]]) -> list[tuple[range, ...]]:
        assert self._claim_checker, "other models need no entailment model, and wrote no format 1"
        classifier = SlotClassifier(self.codec, self.parts["listener"])
        return find_unsupported(self._claim_checker, classifier, texts)

    def _span(self, words: Sequence[str], claim: range, fillers: Mapping[int, str]) -> Span:
        """Where some of a text's words are, once the row's values are in it."""
        before, through = (self.codec.text(words[:at], fillers) for at in (claim.start, claim.stop))
        text = through[len(before) :].lstrip()
        return Span(len(through) - len(text), len(through), text)


@dataclass
class _Judged:
    """A text's segments joined, with the faults of the whole."""

    facts: Facts
    words: list[str]
    errors: Findings
    claims: Sequence[range]  # of `words`, that are unsupported


def _judged(codec: Codec, source: Source, text: Text) -> _Judged:
    if not isinstance(text.details, _Judged):
        words, claims = list[str](), list[range]()
        for each in text.segments:
            own = _evidence(each).unsupported
            claims += [range(len(words) + claim.start, len(words) + claim.stop) for claim in own]
            words += each.words
        errors = slot_errors(codec, source.input, list(map(_evidence, text.segments)))
        text.details = _Judged(source.input, words, errors, claims)
    return text.details


def _evidence(candidate: Candidate) -> Evidence:
    assert candidate.verdict
    evidence: Evidence = candidate.verdict.details
    return evidence
