"""A pool of actors that handle shards, and that begins before all the shards are known.

Only the names of shards pass through Ray. These are plain actors and not a Ray Data stage, which
needs all of its items before it begins, or else a reading task that the actors leave no CPU for.
"""

import gc
from collections import Counter, deque
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.waiting import WorkerWatch, wait_for_room
from raygen.errors import Failed, plain

Name = int | str  # of a shard

_MAX_DEATHS_AT_START = 3
_POLL_SECONDS = 1.0
_SECONDS_TO_DIE = 10.0


def run_pool(
    actor: type,
    arguments: Sequence[Any],
    batches: Iterable[Sequence[Name]],
    cluster: Cluster,
    reservation: Reservation,
    max_workers: int,
    min_shards: int = 0,
) -> Generator[Any, None, None]:
    """Yield what `actor(*arguments).handle(shard, is_retry)` returns for each shard of `batches`.

    The pool starts with the workers of `reservation`, and may grow to `max_workers`, but never has
    more of them than shards. Workers for `min_shards` start before the first batch is asked for.
    Nothing is handed out while a batch is awaited, so a slow source should give empty ones.
    """
    one = replace(reservation, workers=1)
    wait_for_room(cluster, one)
    watch = WorkerWatch(cluster, one, actor.__name__)
    with closing(_Pool(actor, arguments, reservation, max_workers)) as pool:
        pool.grow(min_shards)
        for batch in batches:
            pool.waiting.extend(batch)
            watch.check()
            yield from pool.advance(timeout=0)
            while pool.only_needs_actors:  # more batches would take CPU time from their start
                watch.check()
                yield from pool.advance(_POLL_SECONDS)
        while pool.unfinished:
            pool.release_idle()
            watch.check()
            yield from pool.advance(_POLL_SECONDS)


class _Host:
    """Imports an actor's modules with the garbage collector off, which is a fifth quicker."""

    def __init__(self, recipe: bytes) -> None:
        gc.disable()
        self._actor = cloudpickle.loads(recipe)()
        gc.freeze()
        gc.enable()

    def handle(self, shard: Name, is_retry: bool) -> Any:
        return self._actor.handle(shard, is_retry)


class _Pool:
    """A dead actor is replaced any number of times, since a limit would fail a run on lost nodes.

    Its shards go to whichever actor is free, and not to the replacement, which may find no room.
    """

    def __init__(
        self, actor: type, arguments: Sequence[Any], reservation: Reservation, max_workers: int
    ) -> None:
        host = type(actor.__name__, (_Host,), {})  # Ray lists an actor under its class's name
        self._class: Any = ray.remote(num_cpus=1, num_gpus=reservation.gpus)(host)
        self._recipe = cloudpickle.dumps(partial(actor, *arguments))
        self._min_workers, self._max_workers = reservation.workers, max_workers
        self.waiting: deque[Name] = deque()
        self._starting: dict[Any, Any] = {}  # each actor, by the call that ends when it is ready
        self._loads = Counter[Any]()  # the number of shards that each ready actor has
        self._calls: dict[Any, tuple[Any, Name]] = {}  # the actor and the shard of each
        self._retried: set[Name] = set()
        self._deaths_at_start = 0
        self._max_deaths_at_start = _MAX_DEATHS_AT_START * max_workers

    @property
    def unfinished(self) -> int:
        return len(self.waiting) + len(self._calls)

    @property
    def only_needs_actors(self) -> bool:
        return not self._loads and len(self.waiting) >= self._min_workers

    def grow(self, shards: int) -> None:
        """Past the minimum, the pool doubles whenever all of its actors have started."""
        size = len(self._starting) + len(self._loads)
        allowed = max(self._min_workers, size if self._starting else 2 * size)
        for _ in range(min(allowed, self._max_workers, shards) - size):
            actor = self._class.remote(self._recipe)
            self._starting[actor.__ray_ready__.remote()] = actor

    def advance(self, timeout: float) -> list[Any]:
        """Hand out the waiting shards, and return the results of those that have ended."""
        self.grow(self.unfinished)
        self._hand_out()
        calls = [*self._starting, *self._calls]
        if not ray.wait(calls, timeout=timeout)[0]:
            return []
        results = []
        for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
            if call in self._starting:
                self._admit(call)
            elif call in self._calls:
                results += self._collect(call)
        return results

    def release_idle(self) -> None:
        if not self.waiting:
            for actor in [actor for actor, load in self._loads.items() if not load]:
                self._remove(actor)
            self._max_workers = max(len(self._loads), 1)

    def close(self) -> None:
        """No actor writes anything after this returns."""
        for actor in [*self._starting.values(), *self._loads]:
            ray.kill(actor)
        if calls := list(self._calls):
            ray.wait(calls, num_returns=len(calls), timeout=_SECONDS_TO_DIE)

    def _hand_out(self) -> None:
        # A second shard saves an actor the wait for the driver. The last ones are not queued
        # behind others, since another actor may be free sooner.
        for load, spare in ((0, 0), (1, len(self._loads) + len(self._starting))):
            for actor in self._loads:
                if self._loads[actor] == load and len(self.waiting) > spare:
                    shard = self.waiting.popleft()
                    self._calls[actor.handle.remote(shard, shard in self._retried)] = actor, shard
                    self._loads[actor] += 1

    def _admit(self, call: Any) -> None:
        actor = self._starting.pop(call)
        try:
            ray.get(call)
        except RayError as error:
            self._deaths_at_start += 1
            if self._deaths_at_start > self._max_deaths_at_start:
                raise _stopped(error) from error
        else:
            self._loads[actor] = self._deaths_at_start = 0

    def _collect(self, call: Any) -> list[Any]:
        actor, _ = self._calls[call]
        try:
            result = ray.get(call)
        except RayTaskError as error:
            raise _stopped(error) from error
        except RayError:  # it crashed, ran out of memory or lost its node
            self._remove(actor)
            return []
        del self._calls[call]
        self._loads[actor] -= 1
        return [result]

    def _remove(self, actor: Any) -> None:
        ray.kill(actor)
        del self._loads[actor]
        for call in reversed([call for call, (own, _) in self._calls.items() if own is actor]):
            _, shard = self._calls.pop(call)
            self.waiting.appendleft(shard)
            self._retried.add(shard)


def _stopped(error: RayError) -> Failed:
    return Failed(f"the workers stopped: {plain(error)}")
