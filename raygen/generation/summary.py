"""The counts of a part or a run. Each part stores its own, so they survive an interrupted run."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from pydantic import BaseModel

from raygen.errors import Damaged, Failed, TooManyBadRows
from raygen.generation.columns import Result
from raygen.progress import printable
from raygen.storage.output_folder import OutputFolder
from raygen.tasks.writer import STATUSES

log = logging.getLogger(__name__)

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
    reused: int = 0  # rows kept from an earlier run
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
        failed = [(i, row) for i, row in enumerate(results, start) if row["status"] in _FAILED]
        return cls(
            rows=len(results),
            status={status: counts[status] for status in STATUSES},
            decoded=decoded,
            cached=cached,
            reused=reused,
            examples=[
                Fault(row_index=i, status=row["status"], detail=row["detail"])
                for i, row in failed[:_EXAMPLES]
            ],
        )

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        return cls(
            rows=sum(part.rows for part in parts),
            status={status: sum(part.status[status] for part in parts) for status in STATUSES},
            decoded=sum(part.decoded for part in parts),
            cached=sum(part.cached for part in parts),
            reused=sum(part.reused for part in parts),
            examples=[fault for part in parts for fault in part.examples][:_EXAMPLES],
            usage=sum((Counter(part.usage) for part in parts), Counter[str]()),
        )

    @property
    def failed(self) -> int:
        return sum(self.status[status] for status in _FAILED)

    def within(self, max_failed: float | None) -> bool:
        return max_failed is None or self.failed / max(self.rows, 1) <= max_failed

    def too_many(self, advice: str) -> TooManyBadRows:
        share = f"{self.failed / self.rows:.2%}"
        return TooManyBadRows(f"{self}. {share} failed, more than --max-failed allows. {advice}")

    def __str__(self) -> str:
        counts = ", ".join(f"{n:,} {name}" for name, n in self.status.items() if n or name == "ok")
        work = f"{self.decoded:,} decoded, {self.cached:,} cached, {self.reused:,} reused"
        return f"{self.rows:,} rows: {counts} ({work})"


def read_summaries(
    folder: OutputFolder, parts: Iterable[int], sizes: list[int]
) -> dict[int, Summary]:
    """The summary of each part that is not damaged, checked against the size of its shard."""

    def read(index: int) -> tuple[int, Summary | None]:
        try:
            rows, notes = folder.read_footer(index)
        except Damaged:
            log.warning("%s is damaged, and has to be written again", folder.part(index))
            return index, None
        if not rows == notes.get("rows") == sizes[index]:
            raise Failed(
                f"{folder.part(index)} is not as raygen wrote it: "
                "delete it, and it will be written again"
            )
        return index, Summary.model_validate(notes)

    with ThreadPoolExecutor(8) as pool:  # an object store answers slowly
        return {index: summary for index, summary in pool.map(read, parts) if summary}


def has_texts(folder: OutputFolder) -> bool:
    for index in folder.published():
        with suppress(Damaged):
            rows, notes = folder.read_footer(index)
            if rows > notes.get("status", {}).get("error", 0):
                return True
    return False


def read_faults(folder: OutputFolder) -> Iterator[Fault]:
    for index in folder.published():
        for row in folder.read_part(index, list(Fault.model_fields)).to_pylist():
            if row["status"] in _FAILED:
                yield Fault(**row)
