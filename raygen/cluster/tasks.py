"""Run several pieces of a job as Ray tasks, each of which starts stages of its own."""

import logging
from collections.abc import Callable, Mapping
from logging.handlers import QueueHandler
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.queue import Queue

from raygen.cluster.connection.session import Cluster
from raygen.errors import Failed, plain

log = logging.getLogger(__name__)

Work = Callable[[Cluster], object]

_POLL_SECONDS = 0.5


def run_as_tasks(works: Mapping[str, Work], cluster: Cluster, at_once: int) -> None:
    """The tasks' messages are logged here, each after its key. The first error ends them all."""
    cluster.start()
    # A task mostly waits for its workers, so it holds no CPU. It stays on this node, since only
    # the driver is sure to see the job's data, and the work that it does is the driver's otherwise.
    here: dict[str, Any] = {"num_cpus": 0, "label_selector": {"ray.io/node-id": _node()}}
    messages, task = Queue(actor_options=here), ray.remote(max_calls=1, **here)(_run)
    waiting, running = list(works), dict[Any, str]()
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                name = waiting.pop(0)
                running[task.remote(name, works[name], cluster, messages)] = name
            ended, _ = ray.wait(list(running), timeout=_POLL_SECONDS)
            for record in messages.get_nowait_batch(messages.size()):
                log.log(record.levelno, "%s", record.getMessage())
            for each in ended:
                _require_success(each, running.pop(each))
    finally:
        for each in running:
            ray.cancel(each, force=True)
        messages.shutdown(force=True)


def _node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def _run(name: str, work: Work, cluster: Cluster, messages: Any) -> None:
    handler, logger = QueueHandler(messages), logging.getLogger("raygen")
    handler.setFormatter(logging.Formatter(f"{name}: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    work(cluster)


def _require_success(result: Any, name: str) -> None:
    try:
        ray.get(result)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        kind = type(cause) if isinstance(cause, Failed) else Failed
        raise kind(f"{name}: {plain(cause)}") from error
