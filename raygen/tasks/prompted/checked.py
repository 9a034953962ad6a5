"""A language model writes from a row's attributes, and each text is checked against the row."""

import logging
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from raygen.checkers.entailment import download
from raygen.checkers.replies import Assessment, Judge, ReplyChecker
from raygen.checkers.verdict import FIELDS
from raygen.decoding.generator import Text
from raygen.decoding.texts import NBest, Score, Search, Source, TextSpeaker
from raygen.errors import BadRow
from raygen.progress import printable
from raygen.speakers.endpoint import EndpointSpeaker
from raygen.speakers.server import Endpoint, Message
from raygen.speakers.traffic import Traffic
from raygen.tasks.prompted.listeners import Listener
from raygen.tasks.prompted.prompts import Prompt, PromptBuilder, with_faults
from raygen.tasks.prompted.speaker import PromptedModel, PromptedSpeaker
from raygen.tasks.records.checking.nli import NliSpec
from raygen.tasks.task import Decoding, TaskWriter
from raygen.tasks.writer import ColumnMapping, Outcome, Request

log = logging.getLogger(__name__)


class CheckedWriter(TaskWriter):
    """A subclass has the speaker. Several threads may decode at once."""

    own_fields = candidate_fields = FIELDS

    def __init__(
        self,
        decoding: Decoding,
        prompts: PromptBuilder,
        nli: NliSpec,
        listener: Listener | None,
        device: str,
    ) -> None:
        super().__init__(decoding)
        self.nli, self._prompts, self._listener = nli, prompts, listener
        self._computing = threading.Lock()  # the listener serves one thread at a time
        self.retries = self.settings.retries
        self.expected_columns = prompts.expected_columns
        self.checker: ReplyChecker = ReplyChecker(
            nli.load(device).decode, wants_sentences=not prompts.template
        )

    @contextmanager
    def judging(self, judge: Judge) -> Iterator[None]:
        """Meanwhile, `judge` takes the place of the entailment model in this process."""
        own = self.checker
        self.checker = replace(own, judge=judge)
        try:
            yield
        finally:
            self.checker = own

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        mapping = self._prompts.map_columns(sample)
        download(self.nli.english)
        if self._listener:
            return replace(mapping, columns=mapping.columns | self._listener.map_columns(sample))
        return mapping

    def parse(self, row: Mapping[str, Any]) -> Request:
        prompt = self._prompts.read(row)
        if self._listener:
            prompt = prompt._replace(for_listener=self._listener.read(row))
        required = [fact.column for fact in prompt.row.everything if fact.required]
        content = [prompt.message, required, sorted(prompt.row.empty), prompt.for_listener]
        return Request((Source(prompt),), content)

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return []

    def values(self, request: Request) -> list[tuple[str, str]]:
        assert isinstance(request.key, tuple)
        return self.facts(request.key[0])

    def facts(self, source: Source) -> list[tuple[str, str]]:
        return [(fact.column, fact.value) for fact in source.input.row.everything]

    def load(self) -> None:
        if self._listener:
            with self._computing:
                self._listener.load()

    def listener(self, nbests: Sequence[NBest]) -> Sequence[Score]:
        assert self._listener
        with self._computing:
            return self._listener.score(nbests)

    def retry_source(self, failed: NBest) -> Source:
        """The same prompt, with the faults of the best text so far."""
        best = min(failed, key=lambda candidate: candidate.flaws)
        prompt: Prompt = best.source.input
        assert best.verdict
        faults = [*best.verdict.faults, *best.other_faults, *["Be brief."] * bool(best.limits)]
        return Source(prompt._replace(message=with_faults(prompt.message, faults)))

    def render(self, request: Request, draft: list[Text]) -> Outcome:
        if reason := _assessment(draft[0]).unusable:
            raise BadRow(reason)
        return super().render(request, [text for text in draft if not _assessment(text).unusable])

    def realise(self, request: Request, text: Text) -> Outcome:
        findings, written = _assessment(text).findings, text.segments[0].text
        return self.outcome(text, written, faults=str(findings), extra=findings.columns())


class EndpointWriter(CheckedWriter):
    def __init__(self, endpoint: Endpoint, opening: Sequence[Message], *common: Any) -> None:
        super().__init__(*common)
        self.traffic, self._opening = Traffic(endpoint), opening
        self.served = self  # by which the bulk path knows to keep the requests in one process
        self._announced: list[str] = []

    @cached_property
    def speaker(self) -> TextSpeaker:
        settings = self.settings
        return _MessagesOnly(
            EndpointSpeaker(self.traffic, self._opening, settings.candidates, settings.seed)
        )

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        mapping = super().map_columns(sample)
        if mapping.expressed != self._announced:
            self._announced = mapping.expressed
            sent = ", ".join(mapping.expressed) + ", and the examples" * bool(
                self.settings.examples
            )
            log.info("sent to %s: %s", self.traffic.endpoint.address, printable(sent))
        return mapping

    def realise(self, request: Request, text: Text) -> Outcome:
        outcome = super().realise(request, text)
        score = outcome.score if self.method.reranks else None
        return replace(outcome, speaker_logprob=None, score=score)


class LocalWriter(CheckedWriter):
    def __init__(self, model: PromptedModel, *common: Any) -> None:
        super().__init__(*common)
        self._model = model

    def load(self) -> None:
        super().load()
        self._model.model  # noqa: B018 (this loads the weights)

    @cached_property
    def speaker(self) -> TextSpeaker:
        speaker = PromptedSpeaker(self._model, contrasts=self.method.contrasts)
        return _MessagesOnly(speaker, beam_size=self.settings.beam_size)


@dataclass(frozen=True)
class _MessagesOnly:
    """Gives a speaker only the message of each prompt. Its distractor is the empty message."""

    speaker: TextSpeaker
    beam_size: int = 1  # a retry has a new prompt, and so needs no wider search

    def generate(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        if search.is_retry:
            search = replace(search, beam_size=self.beam_size)
        nbests = self.speaker.generate(_messages(sources), search)
        for source, nbest in zip(sources, nbests, strict=True):
            for candidate in nbest:
                candidate.source = source
        return nbests

    def sample(self, sources: Sequence[Source], count: int) -> list[list[Sequence[Hashable]]]:
        return self.speaker.sample(_messages(sources), count)


def _messages(sources: Sequence[Source]) -> list[Source]:
    return [Source((source.input.message,), ("",)) for source in sources]


def _assessment(text: Text) -> Assessment:
    verdict = text.segments[0].verdict
    assert verdict
    assessment: Assessment = verdict.details
    return assessment
