"""Store the input's shards in the output folder, and release them to the workers as it is read.

A shard is released only after the input is found unchanged and the manifest lists it. So wherever
a run is stopped, each part is in the manifest, and is of the input that the manifest names.
"""

import time
from collections import deque
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from raygen.errors import Refused
from raygen.generation.plan import RunPlan
from raygen.generation.shards import is_staged, shard_file
from raygen.storage.location import THREADS
from raygen.storage.manifest import format_for
from raygen.storage.output_folder import OutputManifest

Batches = Generator[list[int], None, None]  # the numbers of shards; often none

_READING_PER_RELEASE = 20  # so that releasing takes a twentieth of the time, on any store


@contextmanager
def staging(plan: RunPlan, workers: int, *, read_first: bool = False) -> Iterator[Batches]:
    """The shards that are left to write. The workers must have stopped when the block is left.

    With `read_first`, or if parts are to be replaced, all of them come in one batch at the end.
    """
    stager = _Stager(plan, workers, read_first)
    try:
        with closing(stager.batches()) as batches:
            yield batches
    finally:
        if stager.is_abandoned:
            plan.folder.discard()


class _Stager:
    def __init__(self, plan: RunPlan, workers: int, read_first: bool) -> None:
        self._plan, self._workers = plan, workers
        self._is_new = plan.manifest is None
        self._published = set(plan.folder.published())
        self._begins = self._is_new or plan.is_format_1
        self._read_first = read_first or (self._begins and bool(self._published))
        self._unreleased: dict[int, int] = {}  # the number of rows in each
        self.is_abandoned = False

    def batches(self) -> Batches:
        plan = self._plan
        try:
            with _threads() as threads:
                wanted = set(plan.pending)
                if not self._is_new:
                    plan.folder.reopen()
                    for index in self._still_staged(threads):
                        wanted.remove(index)
                        yield [index]
                if wanted or not plan.is_read:
                    yield from self._stage(wanted, threads)
        except BaseException as error:
            self._delete_unreleased()
            if isinstance(error, Refused):
                plan.feed.require_unchanged()  # a half-written file is not a bad one
                # The corrected input will be another one, so the same command could not go on.
                # But an error of the store may pass, and then it can.
                is_bad = not isinstance(error.__cause__, OSError)
                self.is_abandoned = is_bad and self._is_new and plan.manifest is not None
            raise

    def _delete_unreleased(self) -> None:
        """They may be of an input that has changed."""
        plan = self._plan
        if self._unreleased and plan.manifest is None:
            plan.staged.delete()
            return
        for index in self._unreleased:
            shard_file(plan.staged, index).delete()

    def _still_staged(self, threads: ThreadPoolExecutor) -> Iterator[int]:
        """Not shards with errors to retry or rows to reuse, nor any lost or damaged ones."""
        plan = self._plan
        if not (plan.is_format_1 or plan.reuses):
            indices = [index for index in plan.pending if index not in self._published]
            intact = threads.map(partial(is_staged, plan.staged), indices)
            yield from (index for index, found in zip(indices, intact, strict=True) if found)

    def _stage(self, wanted: Collection[int], threads: ThreadPoolExecutor) -> Batches:
        plan, staged = self._plan, self._plan.staged
        saves: deque[Future[None]] = deque()
        due = time.monotonic()
        for shard in plan.shards(wanted, self._workers, show_progress=self._read_first):
            is_due = self._unreleased and not self._read_first and time.monotonic() >= due
            while len(saves) > (0 if is_due else THREADS):
                saves.popleft().result()
            began = time.monotonic()
            batch = self._release(is_last=False) if is_due else []
            if batch:
                due = began + _READING_PER_RELEASE * (time.monotonic() - began)
            if shard:
                self._unreleased[shard.index] = len(shard.known)
                saves.append(threads.submit(shard.save, staged))
            yield batch
        for save in saves:
            save.result()
        yield self._release(is_last=True)

    def _release(self, *, is_last: bool) -> list[int]:
        plan = self._plan
        plan.feed.require_unchanged()
        added = {at: rows for at, rows in self._unreleased.items() if at >= len(plan.sizes)}
        if self._begins or not plan.is_read:
            manifest = OutputManifest(
                format_version=format_for(plan.feed.shape),
                origin=plan.origin,
                columns=plan.feed.layout.reads,
                shards=[*plan.sizes, *added.values()],
                is_partial=not is_last,
                input=plan.feed.input_layout,
            )
            (plan.folder.begin if self._begins else plan.folder.extend)(manifest)
            plan.manifest, self._begins = manifest, False
        batch, self._unreleased = list(self._unreleased), {}
        for index in self._published.intersection(batch):
            plan.folder.part(index).delete()  # any good rows are in its shard now
        return batch


@contextmanager
def _threads() -> Iterator[ThreadPoolExecutor]:
    threads = ThreadPoolExecutor(THREADS)
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)
