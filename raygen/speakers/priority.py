"""A thread pool that serves the earliest shard first.

A shard's retries would otherwise wait behind the first requests of every later shard, and no part
would be finished until nearly all were.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from itertools import count
from queue import PriorityQueue
from typing import Any, TypeVar

T = TypeVar("T")

RANK = ContextVar("rank", default=0)  # of the work that a thread submits; the lowest runs first


class PriorityPool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._waiting = PriorityQueue[tuple[int, int, Future[Any], Callable[[], Any]]]()
        self._order = count()

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future = Future[T]()
        call = partial(work, *arguments, **options)
        self._waiting.put((RANK.get(), next(self._order), future, call))
        super().submit(self._run_first)
        return future

    def _run_first(self) -> None:
        *_, future, call = self._waiting.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
