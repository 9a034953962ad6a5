"""A task that writes its texts through the generator, as the bulk path and tuning use it."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from raygen.checkers.banned import BanChecker
from raygen.config import Decode
from raygen.decoding.generator import Generator, Text
from raygen.decoding.texts import Checker, NBest, Score, Source, Task
from raygen.errors import BadRow
from raygen.methods import Method
from raygen.speakers.stepwise import StepwiseSpeaker
from raygen.tasks.parts import Parts
from raygen.tasks.writer import FULL_SYSTEM, SCORES, STUDENT, Outcome, Request, Status, Writer

_CANDIDATES = "candidates"
_SPARE_TEXTS = 8  # since a banned phrase may only form when a row's values are filled in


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
    fills_in_values = False  # whether its candidates have placeholders

    def __init__(self, decoding: Decoding) -> None:
        self.settings, self.method, self.user_checkers = decoding
        self.ban = BanChecker(self.settings.ban)

    @abstractmethod
    def load(self) -> None:
        """Load the weights, so that a broken model is not taken for a bad row."""

    @abstractmethod
    def realise(self, request: Request, text: Text) -> Outcome:
        """The text with the row's own values in it. `outcome` does what all tasks share."""

    @abstractmethod
    def values(self, request: Request) -> Iterable[tuple[str, str]]:
        """The row's own values, each with a name that the user knows it by."""

    def sources(self, keys: Sequence[Any]) -> Sequence[Sequence[Source]]:
        """The source of each segment of each row's text. By default that is the key."""
        return keys

    @property
    def distractor_setting(self) -> str:
        """Which distractor the method asks for, if it has that option."""
        return str(getattr(self.method, "distractor", "masked"))

    @cached_property
    def choices(self) -> int:
        """From how many of a draft's texts a row may be given one."""
        needs_spares = self.settings.ban and self.fills_in_values
        return self.settings.variety or (_SPARE_TEXTS if needs_spares else 1)

    @cached_property
    def generator(self) -> Generator:
        checkers = [*self.user_checkers, *[self.ban] * bool(self.settings.ban)]
        return Generator(self, self.method, self.settings, checkers)

    @property
    def extra_fields(self) -> Sequence[pa.Field]:
        if not self._lists_candidates:
            return self.own_fields
        scores = [pa.field(name, pa.float64()) for name in SCORES]
        each = pa.struct([("text", pa.string()), *self.candidate_fields, *scores])
        return [*self.own_fields, pa.field(_CANDIDATES, pa.list_(each))]

    def decode(self, keys: Sequence[Any]) -> list[list[Text]]:
        self.load()
        found = self.generator.search(self.sources(keys))
        return self.generator.select(found, max(self.settings.wanted, self.choices))

    def render(self, request: Request, draft: list[Text]) -> Outcome:
        best = self._chosen(request, draft)
        if not best.generated_text:
            raise BadRow("the model wrote nothing")
        if not self._lists_candidates:
            return best
        distinct: dict[str | None, dict[str, Any]] = {}
        for each in (best, *(self.realise(request, text) for text in draft)):
            columns = {field.name: each.extra[field.name] for field in self.candidate_fields}
            columns |= {name: getattr(each, name) for name in SCORES}
            distinct.setdefault(each.generated_text, {"text": each.generated_text} | columns)
        listed = list(distinct.values())[: self.settings.wanted]
        return replace(best, extra={**best.extra, _CANDIDATES: listed})

    def _chosen(self, request: Request, draft: list[Text]) -> Outcome:
        """The first text that is `ok` with this row's values. `variety` moves the start."""
        texts = draft[: self.choices]
        if self.settings.variety:
            # Not Python's hash, which differs between processes.
            digest = hashlib.sha256(json.dumps(request.content).encode()).digest()
            start = int.from_bytes(digest[:8]) % len(texts)
            texts = texts[start:] + texts[:start]
        for text in texts if len(texts) > 1 else ():
            if (outcome := self._written(request, text)).status == "ok":
                return outcome
        return self._written(request, draft[0])

    def _written(self, request: Request, text: Text) -> Outcome:
        """A banned phrase can still come in with the row's own values, which are then named."""
        outcome = self.realise(request, text)
        if not self.settings.ban:
            return outcome
        found, missing = (
            self.ban.faults(outcome.generated_text or ""),
            outcome.extra.get("missing"),
        )
        if not found and not missing:
            return outcome
        named = [
            f"{fault} is in the row's {name}"
            for name, value in self.values(request)
            for fault in self.ban.faults(value)
            if fault in found or name in (missing or ())
        ]
        others = (each for each in (outcome.detail or "").split("; ") if each and each not in found)
        detail = "; ".join(dict.fromkeys([*(named or found), *others]))
        return replace(outcome, status="unfaithful", detail=detail)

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
        wording = " ".join(each.text for each in segments)
        written_by = None
        if self.student:
            written_by = STUDENT if all(each.by_student for each in segments) else FULL_SYSTEM
        if any(each.is_fallback for each in segments):
            return Outcome(written, status, detail, None, None, None, extra, wording, written_by)
        spoken = sum(each.speaker_logprob for each in segments)
        listened = [each.listener_logprob for each in segments if each.listener_logprob is not None]
        scores = spoken, sum(listened) if listened else None, self.total_score(text)
        return Outcome(written, status, detail, *scores, extra, wording, written_by)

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
