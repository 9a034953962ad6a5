"""Add up a folder's parts as they are written, so that none is read again when the run ends."""

import logging
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Self

import numpy as np
from numpy.typing import NDArray

from raygen.errors import Damaged, Failed
from raygen.generation.summary import Summary
from raygen.generation.wordings import digests_in
from raygen.storage.location import THREADS
from raygen.storage.output_folder import OutputFolder

log = logging.getLogger(__name__)

_HELD_DIGESTS = 2**19
_BUCKETS = 64


@dataclass(frozen=True)
class Receipt:
    """What a part says of itself, read from where it is stored."""

    index: int
    summary: Summary
    wordings: NDArray[np.int64]  # a digest for each row, or 0

    @classmethod
    def read(cls, folder: OutputFolder, index: int, rows: int | None = None) -> Self:
        """Raises `Damaged`. `rows` is the size of its shard."""
        found, notes = folder.read_footer(index)
        if found != notes.get("rows") or rows not in (None, found):
            raise Failed(
                f"{folder.part(index)} is not as raygen wrote it: "
                "delete it, and it will be written again"
            )
        return cls(index, Summary.model_validate(notes), digests_in(notes, folder, index))


def read_receipts(folder: OutputFolder, sizes: Sequence[int]) -> Iterator[Receipt]:
    """Of each part that is not damaged."""

    def read(index: int) -> Receipt | None:
        try:
            return Receipt.read(folder, index, sizes[index])
        except Damaged:
            log.warning("%s is damaged, and has to be written again", folder.part(index))
            return None

    parts, step = folder.published(), 4 * THREADS
    with ThreadPoolExecutor(THREADS) as pool:
        for at in range(0, len(parts), step):  # in steps, or receipts could pile up in memory
            yield from filter(None, pool.map(read, parts[at : at + step]))


class Tally:
    def __init__(self) -> None:
        self.parts: dict[int, Summary] = {}
        self._wordings = _Counts()

    def add(self, receipt: Receipt) -> None:
        self.parts[receipt.index] = receipt.summary
        self._wordings.add(receipt.wordings[receipt.wordings != 0])

    def summary(self) -> Summary:
        summary = Summary.total([self.parts[index] for index in sorted(self.parts)])
        texts = commonest = 0
        for counts in self._wordings.counts():
            summary.wordings += len(counts)
            texts, commonest = texts + int(counts.sum()), int(counts.max(initial=commonest))
        summary.commonest_share = commonest / max(texts, 1)
        return summary


class _Counts:
    """How often each digest occurs. Many are split by value among temporary files."""

    def __init__(self) -> None:
        self._held = bytearray()
        self._buckets: list[IO[bytes]] = []  # each has pairs of a digest and a count

    def add(self, digests: NDArray[np.int64]) -> None:
        self._held += digests.astype(np.int64).tobytes()
        if len(self._held) >= 8 * _HELD_DIGESTS:
            self._spill()

    def counts(self) -> Iterator[NDArray[np.int64]]:
        """One count for each distinct digest, in several arrays."""
        if not self._buckets:
            yield self._held_pairs()[:, 1]
            return
        self._spill()
        for bucket in self._buckets:
            bucket.seek(0)
            digests, counts = np.frombuffer(bucket.read(), np.int64).reshape(-1, 2).T
            yield np.bincount(np.unique_inverse(digests).inverse_indices, counts).astype(np.int64)

    def _held_pairs(self) -> NDArray[np.int64]:
        return np.column_stack(np.unique_counts(np.frombuffer(self._held, np.int64)))

    def _spill(self) -> None:
        while len(self._buckets) < _BUCKETS:
            self._buckets.append(bucket := tempfile.TemporaryFile())  # noqa: SIM115
            weakref.finalize(self, bucket.close)
        pairs, self._held = self._held_pairs(), bytearray()
        numbers = pairs[:, 0] % _BUCKETS
        for number, file in enumerate(self._buckets):
            file.write(pairs[numbers == number].tobytes())
