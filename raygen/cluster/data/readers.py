"""Read an input's next files or row groups in other processes, for more workers than one can feed.

They are tasks on the driver's node, which has the input even if it is a local file. What they have
read waits in Ray's object store, which spills to disk.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raygen.cluster.connection.local import usable_cpus
from raygen.storage.tables import Chunk, Piece
from raygen.storage.tables.reader import CHUNK_ROWS, CHUNK_SIZE

_WORKERS_A_READER = 8  # it reads CSV for about 20 of the quickest workers
_MAX_READERS = 8  # the driver could not cut and store the rows of more


def readers_for(workers: int) -> int:
    """The number of readers beside the driver."""
    return min((workers - 1) // _WORKERS_A_READER, usable_cpus() - 1, _MAX_READERS)


class Readers:
    def __init__(self, count: int) -> None:
        here: Any = NodeAffinitySchedulingStrategy(
            ray.get_runtime_context().get_node_id(), soft=False
        )
        # They reserve no CPU, since the workers may hold them all.
        self._task: Any = ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=here)(_read)
        self._count = count
        self._started: deque[tuple[Piece, Any]] = deque()

    def chunks(self, pieces: Iterable[Piece]) -> Iterator[Chunk]:
        """In order. The driver reads the first piece itself, so as not to wait for a reader."""
        self.close()  # an earlier pass may have stopped at a limit, with pieces read ahead
        unstarted = iter(pieces)
        first = list(islice(unstarted, 1))
        self._start(unstarted, self._count)
        for piece in first:
            yield from piece.chunks()
        while self._started:
            self._start(unstarted, 1)
            yield from _received(*self._started[0])
            self._started.popleft()

    def close(self) -> None:
        while self._started:
            ray.cancel(self._started.pop()[1], force=True)

    def _start(self, pieces: Iterator[Piece], count: int) -> None:
        self._started += ((piece, self._task.remote(piece)) for piece in islice(pieces, count))


def _read(piece: Piece) -> Iterator[list[Chunk]]:
    """Small chunks go together, since each object costs the driver time."""
    held: list[Chunk] = []
    rows = size = 0
    for chunk in piece.chunks():
        held.append(chunk)
        rows, size = rows + chunk.table.num_rows, size + chunk.table.get_total_buffer_size()
        if rows >= 4 * CHUNK_ROWS or size >= CHUNK_SIZE:
            yield held
            held, rows, size = [], 0, 0
    yield held


def _received(piece: Piece, references: Iterable[Any]) -> Iterator[Chunk]:
    taken = 0
    try:
        for reference in references:
            chunks: list[Chunk] = ray.get(reference)
            yield from chunks
            taken += len(chunks)
    except RayError:
        # The reader died or lacks the driver's keys; or the file is bad, and this will say how.
        yield from islice(piece.chunks(), taken, None)
