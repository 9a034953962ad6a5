"""The counts of a part or a run. Each part stores its own, so they survive an interrupted run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

from pydantic import BaseModel

from raygen.errors import Damaged, TooManyBadRows
from raygen.generation.columns import WRITTEN_BY, Result
from raygen.progress import printable
from raygen.storage.output_folder import CONTINUATION, KEPT, OutputFolder
from raygen.tasks.writer import FULL_SYSTEM, STATUSES, STUDENT

_FAILED = ("error", "unfaithful")
_EXAMPLES = 3


class Fault(BaseModel):
    row_index: int
    status: str
    detail: str | None
    generated_text: str | None = None

    def __str__(self) -> str:
        line = f"row {self.row_index}: {self.status}: {printable(self.detail or '')}"
        return f"{line}\n    {printable(self.generated_text)}" if self.generated_text else line


class Summary(BaseModel):
    rows: int
    status: dict[str, int]
    decoded: int = 0  # rows that the model was run for
    cached: int = 0  # rows that shared another row's draft
    written_by: dict[str, int] = {}  # in a cascade, the rows of the student and the full system
    reused: int = 0  # rows kept from an earlier run
    kept: int = 0  # rows whose own text was kept, under --keep-column
    kept_at_fault: int = 0  # those that are not ok, which is no failure of the run
    wordings: int = 0  # distinct ones; this and the next are counted for a whole folder only
    commonest_share: float = 0.0
    examples: list[Fault] = []  # the first rows that failed
    usage: dict[str, int] = {}  # of a server: requests, prompt_tokens and completion_tokens

    @classmethod
    def of(
        cls,
        start: int,
        results: Sequence[Result],
        *,
        decoded: int = 0,
        cached: int = 0,
        reused: int = 0,
    ) -> Self:
        counts = Counter(result["status"] for result in results)
        faulty = [(i, row) for i, row in enumerate(results, start) if row["status"] in _FAILED]
        failed = [(i, row) for i, row in faulty if not row.get(KEPT)]
        return cls(
            rows=len(results),
            status=dict.fromkeys(STATUSES, 0) | counts,
            decoded=decoded,
            cached=cached,
            written_by=Counter(filter(None, (result.get(WRITTEN_BY) for result in results))),
            reused=reused,
            kept=sum(bool(result.get(KEPT)) for result in results),
            kept_at_fault=len(faulty) - len(failed),
            examples=[
                Fault(row_index=i, status=row["status"], detail=row["detail"])
                for i, row in failed[:_EXAMPLES]
            ],
        )

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        counts = sum((Counter(part.status) for part in parts), Counter[str]())
        summed = ("rows", "decoded", "cached", "reused", "kept", "kept_at_fault")
        return cls(
            status=dict.fromkeys(STATUSES, 0) | counts,
            examples=[fault for part in parts for fault in part.examples][:_EXAMPLES],
            written_by=sum((Counter(part.written_by) for part in parts), Counter[str]()),
            usage=sum((Counter(part.usage) for part in parts), Counter[str]()),
            **{name: sum(getattr(part, name) for part in parts) for name in summed},
        )

    @property
    def failed(self) -> int:
        return sum(self.status[status] for status in _FAILED) - self.kept_at_fault

    @property
    def failed_share(self) -> float:
        """Of the rows that were to get a text."""
        return self.failed / max(self.rows - self.status.get(CONTINUATION, 0) - self.kept, 1)

    def within(self, max_failed: float | None) -> bool:
        return max_failed is None or self.failed_share <= max_failed

    def too_many(self, advice: str) -> TooManyBadRows:
        share = f"{self.failed_share:.2%}"
        return TooManyBadRows(f"{self}. {share} failed, more than --max-failed allows. {advice}")

    def __str__(self) -> str:
        counts = ", ".join(f"{n:,} {name}" for name, n in self.status.items() if n or name == "ok")
        work = f"{self.decoded:,} decoded, {self.cached:,} cached, {self.reused:,} reused"
        lines = [f"{self.rows:,} rows: {counts} ({work})"]
        if self.written_by:
            student, full = (self.written_by.get(each, 0) for each in (STUDENT, FULL_SYSTEM))
            lines.append(f"the student wrote {student:,} and the full system {full:,}")
        if self.kept:
            lines.append(
                f"{self.kept:,} own texts kept, of which {self.kept_at_fault:,} are not ok"
            )
        if self.wordings:
            share = f"{self.commonest_share:.1%}"
            lines.append(f"{self.wordings:,} distinct wordings, the commonest in {share} of texts")
        return "; ".join(lines)


def has_texts(folder: OutputFolder) -> bool:
    for index in folder.published():
        with suppress(Damaged):
            rows, notes = folder.read_footer(index)
            counts = Counter(notes.get("status", {}))
            if rows > counts["error"] + counts[CONTINUATION]:
                return True
    return False


def read_faults(folder: OutputFolder) -> Iterator[Fault]:
    for index in folder.published():
        for row in folder.read_part(index, list(Fault.model_fields)).to_pylist():
            if row["status"] in _FAILED:
                yield Fault(**row)
