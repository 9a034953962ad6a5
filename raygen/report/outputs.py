"""Output folders as a reader sees them: their counts, and a few of their rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

from raygen.errors import Refused
from raygen.report import DETAILS
from raygen.storage.location import Location
from raygen.storage.output_folder import SUMMARY, OutputFolder, OutputManifest
from raygen.tasks.writer import STATUSES

Row = dict[str, Any]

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
        return {status: total[status] for status in STATUSES}

    def inputs(self, row: Row) -> Row:
        """The cells that the model read."""
        names = dict.fromkeys(self.manifest.columns.values())
        return {name: row[name] for name in names if row[name] not in (None, "")}

    def sample(self, count: int, status: str | None = None) -> list[Row]:
        """Rows spread evenly over the folder, or the first rows that have `status`."""
        if status:
            return list(islice(self._with_status(status), count * bool(self.counts[status])))
        parts = _spread(self.folder.published(), min(count, _MOST_PARTS))
        rows: list[Row] = []
        for number, index in enumerate(parts):
            table = self.folder.read_part(index)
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

    def _with_status(self, status: str) -> Iterator[Row]:
        for index in self.folder.published():
            if self._counts_of(index)[status]:
                rows = self.folder.read_part(index).to_pylist()
                yield from (row for row in rows if row["status"] == status)

    def _counts_of(self, index: int) -> dict[str, int]:
        return dict(self.folder.read_footer(index)[1]["status"])


def find_outputs(location: Location) -> dict[str, Output]:
    """The folder itself, or those of a run folder's systems, by name."""
    folders = {location.name: location}
    if (location / DETAILS).exists():
        names = (location / DETAILS).read_json()["systems"]
        folders = {name: location / "generated" / name for name in names}
    elif OutputFolder(location).manifest() is None:
        raise Refused(f"{location} is neither an output folder nor the folder of a finished run")
    opened = ((name, OutputFolder(folder)) for name, folder in folders.items())
    return {name: Output(each, made) for name, each in opened if (made := each.manifest())}


def _spread(items: Sequence[int], count: int) -> list[int]:
    count = min(count, len(items))
    return [items[len(items) * step // count] for step in range(count)]
