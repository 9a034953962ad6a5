"""The prompted task: a row's cells fill a prompt for a model that raygen did not train."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import torch

from raygen.checkers.entailment import Entailment, download, pin
from raygen.checkers.rewrites import RewriteChecker
from raygen.checkers.verdict import UNSUPPORTED, Span
from raygen.decoding.generator import Text
from raygen.decoding.texts import NBest, Score, Source
from raygen.errors import BadRow, Refused
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.storage.tables import holds_codes, longest_column, need_column
from raygen.tasks.prompted.distractors import Distractors
from raygen.tasks.prompted.speaker import PromptedModel, PromptedSpeaker
from raygen.tasks.prompted.template import Template, cell_text, reverse_template
from raygen.tasks.summary.sentences import sentences
from raygen.tasks.task import Decoding, TaskWriter
from raygen.tasks.writer import ColumnMapping, Outcome, Request

_LONGEST = "(longest column)"
_RIVAL = "(rival)"


class PromptedWriter(TaskWriter):
    def __init__(
        self, checkpoints: Mapping[str, Checkpoint], decoding: Decoding, device: torch.device
    ) -> None:
        """`checkpoints` has a speaker, and perhaps a listener and a second speaker."""
        super().__init__(decoding)
        settings = self.settings
        self._prompt = Template.parse(settings.prompt or f"{{{_LONGEST}}}", "--prompt")
        self._reverse = reverse_template(settings.reverse_prompt)
        system = settings.system_prompt
        opening = [{"role": "system", "content": system}] if system else []
        self.models = {
            role: PromptedModel(checkpoint, self._prompt, settings, device, opening)
            for role, checkpoint in checkpoints.items()
        }
        self._distractors = Distractors(self.distractor_setting, self._prompt.names)
        self.expected_columns = self._prompt.names if settings.prompt else ()
        self._entailment = Entailment(pin(None, english=True), str(device))
        if settings.verify:
            self.checker = RewriteChecker(self._entailment, sentences)
            self.own_fields = [UNSUPPORTED]

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        def column(name: str) -> str:
            return _column_of_texts(others) if name == _LONGEST else need_column(name, sample)

        names, rival = sample.column_names, self._distractors.column
        others = sample.drop_columns([column(rival)] if rival and names[1:] else [])
        columns = {name: column(name) for name in self._prompt.names}
        read = list(columns.values())
        self._distractors.check(list(zip(*(map(cell_text, sample[n].to_pylist()) for n in read))))  # noqa: B905
        if rival:
            columns[_RIVAL] = column(rival)
        if self.checker:
            download(self._entailment.pinned)
        return ColumnMapping(columns, read, [name for name in names if name not in read], [])

    def parse(self, row: Mapping[str, Any]) -> Request:
        values = tuple(cell_text(row[name]) for name in self._prompt.names)
        if not any(values):
            raise BadRow("the row has nothing to fill the prompt with")
        sources: tuple[Source, ...] = (Source(values),)
        if self.method.contrasts:
            sources = self._distractors.sources(values, cell_text(row.get(_RIVAL)))
        return Request(sources, sources)

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        prompt = self.models["speaker"].prompt
        cut = sum(any(prompt(each.input)[1] for each in self.parse(row).content) for row in rows)
        return [f"{cut:,} rows are longer than the model reads, and will be truncated."]

    def values(self, request: Request) -> list[tuple[str, str]]:
        facts = (fact for source in request.content for fact in self.facts(source))
        return [("text" if name == _LONGEST else name, value) for name, value in facts]

    def facts(self, source: Source) -> list[tuple[str, str]]:
        return list(zip(self._prompt.names, source.input, strict=True))

    def load(self) -> None:
        for each in self.models.values():
            each.model  # noqa: B018 (this loads the weights)

    @cached_property
    def speaker(self) -> PromptedSpeaker:
        return PromptedSpeaker(self.models["speaker"], contrasts=self.method.contrasts)

    def listener(self, nbests: Sequence[NBest]) -> list[Score]:
        return self.models.get("listener", self.models["speaker"]).listen(nbests, self._reverse)

    def second_speaker(self, nbests: Sequence[NBest]) -> list[Score]:
        return self.models["second_speaker"].score_texts(nbests)

    def realise(self, request: Request, text: Text) -> Outcome:
        written = "\n".join(each.text for each in text.segments if each.text)
        outcome = self.outcome(text, written)
        if not self.checker:
            return outcome
        claims = (claim for each in text.segments if each.verdict for claim in each.verdict.faults)
        return outcome.with_unsupported([_span(written, claim) for claim in dict.fromkeys(claims)])


def _span(text: str, sentence: str) -> Span:
    """All of the text, if the splitter tidied the sentence so that it cannot be found."""
    start = text.find(sentence)
    return Span(start, start + len(sentence), sentence) if start >= 0 else Span(0, len(text), text)


def _column_of_texts(table: pa.Table) -> str:
    if names := [name for name in table.column_names if not holds_codes(table[name])]:
        return longest_column(table.select(names))
    raise Refused("the input has no column of texts; to use another, give --prompt '{NAME}'")
