"""A task that writes its texts through the generator, as the bulk path and tuning use it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from raygen.config import Decode
from raygen.decoding.generator import Generator, Text
from raygen.decoding.texts import Checker, NBest, Score, Source, Task
from raygen.errors import BadRow
from raygen.methods import Method
from raygen.speakers.stepwise import StepwiseSpeaker
from raygen.tasks.parts import Parts
from raygen.tasks.writer import SCORES, Outcome, Request, Status, Writer

_CANDIDATES = "candidates"


class Decoding(NamedTuple):
    """How texts are to be chosen."""

    settings: Decode
    method: Method
    checkers: Sequence[Checker] = ()  # the user's own


class TaskWriter(Task, Writer):
    """A subclass says how to read a row, what its sources are, and how to render."""

    own_fields: Sequence[pa.Field] = ()  # its output columns
    candidate_fields: ClassVar[Sequence[pa.Field]] = ()  # those of them that each candidate has too
    expected_columns: Sequence[str] = ()

    def __init__(self, decoding: Decoding) -> None:
        self.settings, self.method, self._checkers = decoding

    @abstractmethod
    def load(self) -> None:
        """Load the weights, so that a broken model is not taken for a bad row."""

    @abstractmethod
    def realise(self, request: Request, text: Text) -> Outcome:
        """The text with the row's own values in it. `outcome` does what all tasks share."""

    def sources(self, keys: Sequence[Any]) -> Sequence[Sequence[Source]]:
        """The source of each segment of each row's text. By default that is the key."""
        return keys

    @property
    def distractor_setting(self) -> str:
        """Which distractor the method asks for, if it has that option."""
        return str(getattr(self.method, "distractor", "masked"))

    @cached_property
    def generator(self) -> Generator:
        return Generator(self, self.method, self.settings, self._checkers)

    @property
    def extra_fields(self) -> Sequence[pa.Field]:
        if not self._lists_candidates:
            return self.own_fields
        scores = [pa.field(name, pa.float64()) for name in SCORES]
        each = pa.struct([("text", pa.string()), *self.candidate_fields, *scores])
        return [*self.own_fields, pa.field(_CANDIDATES, pa.list_(each))]

    def decode(self, keys: Sequence[Any]) -> list[list[Text]]:
        self.load()
        return self.generator.select(self.generator.search(self.sources(keys)))

    def render(self, request: Request, draft: list[Text]) -> Outcome:
        best = self.realise(request, draft[0])
        if not best.generated_text:
            raise BadRow("the model wrote nothing")
        if not self._lists_candidates:
            return best
        distinct: dict[str | None, dict[str, Any]] = {}
        for each in (best, *(self.realise(request, text) for text in draft[1:])):
            columns = {field.name: each.extra[field.name] for field in self.candidate_fields}
            columns |= {name: getattr(each, name) for name in SCORES}
            distinct.setdefault(each.generated_text, {"text": each.generated_text} | columns)
        return replace(best, extra={**best.extra, _CANDIDATES: list(distinct.values())})

    def outcome(
        self,
        text: Text,
        written: str,
        *,
        faults: str = "",
        limits: Sequence[str] = (),
        extra: Mapping[str, Any] = {},
    ) -> Outcome:
        """`faults` and `limits` are those of the whole text; its segments' own are added here."""
        segments = text.segments
        all_faults = [faults] * bool(faults) + [f for each in segments for f in each.other_faults]
        all_limits = [*limits, *(limit for each in segments for limit in each.limits)]
        status: Status = "unfaithful" if all_faults else "truncated" if all_limits else "ok"
        detail = "; ".join(dict.fromkeys(all_faults + all_limits)) or None
        if any(each.is_fallback for each in segments):
            return Outcome(written, status, detail, extra=extra)
        spoken = sum(each.speaker_logprob for each in segments)
        listened = [each.listener_logprob for each in segments if each.listener_logprob is not None]
        scores = spoken, sum(listened) if listened else None, self.total_score(text)
        return Outcome(written, status, detail, *scores, extra)

    def total_score(self, text: Text) -> float:
        return sum(text.scores)

    @property
    def _lists_candidates(self) -> bool:
        return bool(self.settings.n_best or self.settings.samples)


class TrainedWriter(TaskWriter):
    """A task whose models a job trains, and whose settings it tunes."""

    adapters: ClassVar[tuple[type[StepwiseSpeaker], ...]]  # for our own models, and fine-tuned ones

    def __init__(self, codec: Any, parts: Parts, decoding: Decoding) -> None:
        super().__init__(decoding)
        self.codec, self.parts = codec, parts

    @abstractmethod
    def request(self, input: Any) -> Request:
        """As `parse`, for one of the development inputs that the task's corpus has."""

    def load(self) -> None:
        self.parts.load()

    @cached_property
    def speaker(self) -> StepwiseSpeaker:
        return self.adapter("speaker")

    def second_speaker(self, nbests: Sequence[NBest]) -> list[Score]:
        return self.adapter("rescorer").score(nbests)

    def adapter(self, role: str) -> StepwiseSpeaker:
        kind = self.adapters[self.parts.is_pretrained(role)]
        return kind(self.parts[role], self.settings, self.parts.device, self.codec)

    def as_scored(self, request: Request, text: str) -> str:
        """A text or a reference, in the form in which the task's metrics take it."""
        return text

    def own_scores(
        self, requests: Sequence[Request], outcomes: Sequence[Outcome]
    ) -> dict[str, float]:
        """The task's own metrics, which need no references."""
        return {}
