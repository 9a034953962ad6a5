"""Output folders as a reader sees them: their counts, and a few of their rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from raygen.errors import Refused
from raygen.report import DETAILS, causes
from raygen.storage.location import Location
from raygen.storage.output_folder import (
    CONTINUATION,
    PRODUCT_PREFIX,
    SUMMARY,
    OutputFolder,
    OutputManifest,
)
from raygen.tasks.writer import STATUSES

Row = dict[str, Any]

FAILED = ("unfaithful", "error")

_MOST_PARTS = 20  # that a sample is read from


@dataclass(frozen=True)
class Output:
    folder: OutputFolder
    manifest: OutputManifest

    @property
    def finished(self) -> bool:
        return (self.folder.location / SUMMARY).exists()

    @property
    def expected(self) -> int:
        return sum(self.manifest.shards)

    @cached_property
    def counts(self) -> dict[str, int]:
        if self.finished:
            return dict((self.folder.location / SUMMARY).read_json()["status"])
        total = Counter[str]()
        for index in self.folder.published():
            total.update(self._counts_of(index))
        return dict.fromkeys(STATUSES, 0) | total

    @cached_property
    def causes(self) -> list[causes.Cause]:
        return causes.group_by_cause(self._with_status(FAILED, causes.COLUMNS))

    def inputs(self, row: Row) -> Row:
        """The cells that the model read."""
        own = self.manifest.input.columns if self.manifest.input else row
        return {
            name if name in own else name.removeprefix(PRODUCT_PREFIX): row[name]
            for name in self.manifest.columns.values()
            if row[name] not in (None, "")
        }

    def sample(self, count: int, status: str | None = None) -> list[Row]:
        """Rows spread evenly over the folder, or the first rows that have `status`."""
        if status:
            return list(islice(self._with_status([status]), count * bool(self.counts.get(status))))
        parts = _spread(self.folder.published(), min(count, _MOST_PARTS))
        rows: list[Row] = []
        for number, index in enumerate(parts):
            table = self.folder.read_part(index)
            table = table.filter(pc.not_equal(table["status"], CONTINUATION))
            share = (count - len(rows)) // (len(parts) - number)
            rows += [table.slice(at, 1).to_pylist()[0] for at in _spread(range(len(table)), share)]
        return rows

    def at(self, wanted: Sequence[int]) -> dict[int, Row]:
        """The wanted rows that have been written, by `row_index`."""
        found, published = dict[int, Row](), set(self.folder.published())
        for index, end in enumerate(accumulate(self.manifest.shards)):
            start = end - self.manifest.shards[index]
            if index in published and (here := [at for at in wanted if start <= at < end]):
                table = self.folder.read_part(index)
                found |= {at: table.slice(at - start, 1).to_pylist()[0] for at in here}
        return found

    def _with_status(self, statuses: Sequence[str], columns: Sequence[str] = ()) -> Iterator[Row]:
        """With those of `columns` that are raygen's own in this folder, or else with all."""
        for index in self.folder.published() if any(map(self.counts.get, statuses)) else ():
            table = self.folder.read_part(index)
            table = table.filter(pc.is_in(table["status"], pa.array(statuses)))
            if columns:
                own = [
                    "row_index",
                    *table.column_names[table.column_names.index("generated_text") :],
                ]
                table = table.select([name for name in own if name in columns])
            yield from table.to_pylist()

    def _counts_of(self, index: int) -> dict[str, int]:
        return dict(self.folder.read_footer(index)[1]["status"])


def split_at_claims(row: Row) -> list[tuple[str, bool]]:
    """The row's text in pieces, each with whether it is a claim that the row does not support."""
    spans = row.get("unsupported") if isinstance(row.get("unsupported"), list) else None
    claimed = {at for span in spans or () for at in range(span["start"], span["end"])}
    runs = groupby(enumerate(row["generated_text"] or ""), lambda each: each[0] in claimed)
    return [("".join(character for _, character in run), is_claim) for is_claim, run in runs]


def find_outputs(location: Location) -> dict[str, Output]:
    """The folder itself, or those of a run folder's systems, by name."""
    folders = {location.name: location}
    if (location / DETAILS).exists():
        details = (location / DETAILS).read_json()
        seed = details.get("best_seed")
        run = location if seed is None else location / "seeds" / str(seed)
        folders = {name: run / "generated" / name for name in details["systems"]}
    elif OutputFolder(location).manifest() is None:
        raise Refused(f"{location} is neither an output folder nor the folder of a finished run")
    opened = ((name, OutputFolder(folder)) for name, folder in folders.items())
    return {name: Output(each, made) for name, each in opened if (made := each.manifest())}


def _spread(items: Sequence[int], count: int) -> list[int]:
    count = min(count, len(items))
    return [items[len(items) * step // count] for step in range(count)]
