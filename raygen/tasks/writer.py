"""What the bulk path needs of a task: rows in, texts out."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, get_args, runtime_checkable

import pyarrow as pa

from raygen.checkers.verdict import UNSUPPORTED, Findings, Span
from raygen.storage.location import Location

Status = Literal["error", "unfaithful", "truncated", "ok"]
STATUSES = get_args(Status)[::-1]  # the best first
SCORES = ("speaker_logprob", "listener_logprob", "score")
STUDENT, FULL_SYSTEM = "student", "full_system"


@dataclass(frozen=True)
class ColumnMapping:
    """How the columns of one input map to what the model was trained on."""

    columns: dict[str, str]  # the task's name for each column that it reads, to the input's
    expressed: list[str]  # facts that the texts will state
    carried: list[str]  # columns and facts that are only passed through
    lacking: list[str]  # trained facts that the input does not have


@dataclass(frozen=True)
class Request:
    """One parsed row."""

    key: Hashable  # the row as the model sees it: rows with equal keys are decoded once
    content: Any  # all of the row that shapes its text, as JSON can hold it


@dataclass(frozen=True)
class Outcome:
    """The output columns of one row."""

    generated_text: str | None
    status: Status
    detail: str | None = None
    speaker_logprob: float | None = None
    listener_logprob: float | None = None
    score: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # values for `Writer.extra_fields`
    wording: str | None = None  # equal for texts that differ only in their copied values
    written_by: str | None = None  # `STUDENT` or `FULL_SYSTEM`, if the system is a cascade

    def with_unsupported(self, spans: Sequence[Span]) -> Self:
        """With the verdict on its claims: any that is unsupported makes it `unfaithful`."""
        findings = Findings(unsupported=tuple(spans))
        return replace(
            self,
            status="unfaithful" if spans else self.status,
            detail="; ".join(filter(None, [str(findings), self.detail])) or None,
            extra={**self.extra, UNSUPPORTED.name: findings.columns()[UNSUPPORTED.name]},
        )


class Writer(Protocol):
    """One system of a model, ready for rows. Only `decode` loads weights."""

    @property
    def expected_columns(self) -> Sequence[str]:
        """Names that an input's header may have, by which to find it under a title."""

    @property
    def extra_fields(self) -> Sequence[pa.Field]:
        """Output columns beyond those that every task has."""

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        """Match an input's first rows to the model, or raise `Refused`."""

    def parse(self, row: Mapping[str, Any]) -> Request:
        """Read a row, keyed as `ColumnMapping.columns` is, or raise `BadRow`."""

    def decode(self, keys: Sequence[Any]) -> list[Any]:
        """One draft for each key. A draft depends on nothing but its key, and is never changed."""

    def render(self, request: Request, draft: Any) -> Outcome:
        """Fill the row's own values into the draft."""

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        """Lines that tell the user how these rows differ from the training data."""


@runtime_checkable
class Rechecking(Protocol):
    """A writer whose verdicts see more than those in an output of format 1 did."""

    def recheck(self, requests: Sequence[Request], earlier: Sequence[Outcome]) -> list[Outcome]:
        """The same texts, with today's verdicts. None of `earlier` is an error."""


class WriterSpec(Protocol):
    """A small, picklable recipe for a writer: what the driver sends to its workers."""

    @property
    def locations(self) -> list[Location]:
        """The model's folders, which workers must be able to read."""

    def identity(self) -> dict[str, Any]:
        """All that decides the texts, one entry for the model and one for each setting."""

    def load(self, device: str = "cpu") -> Writer:
        """Raises `Failed` if the model is no longer the one that `identity` names."""
