"""Ask the nodes of a joined cluster what they have, before any work is given to them."""

import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import ray
from pyarrow import fs
from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError

from raygen.cluster.connection.capacity import HEAD, Growth, read_growth
from raygen.cluster.submission.package import missing_packages
from raygen.errors import Failed, Refused
from raygen.storage.location import Location

T = TypeVar("T")
NodeInfo = dict[str, Any]  # an entry of `ray.nodes()`

SHARE_ADVICE = "use storage that every node reaches, such as an s3:// URI"


def live_nodes() -> list[NodeInfo]:
    return [node for node in ray.nodes() if node["Alive"]]


def ask_growth() -> Growth:
    head = [node for node in live_nodes() if HEAD in node["Resources"]]
    return next((growth for _, growth in _ask(head, read_growth)), Growth())


def check_packages(nodes: Sequence[NodeInfo]) -> None:
    for name, missing in _ask(nodes, missing_packages):
        if missing:
            raise Refused(
                f"node {name} lacks {', '.join(missing)}: "
                f"run `pip install {' '.join(missing)}` there, or add that to the cluster's set-up"
            )


def check_shared(nodes: Sequence[NodeInfo], locations: Collection[Location]) -> None:
    if not nodes or not locations:
        return
    with ExitStack() as stack:
        witnesses = [stack.enter_context(_witness(location)) for location in locations]
        expected = _look(witnesses)
        for name, found in _ask(nodes, partial(_look, witnesses)):
            for location, ours, theirs in zip(locations, expected, found, strict=True):
                if theirs == ours:
                    continue
                if location.is_local:
                    raise Refused(f"{location} is not shared with node {name}: {SHARE_ADVICE}")
                raise Refused(f"node {name} cannot reach {location}: give it access to the store")


@contextmanager
def _witness(location: Location) -> Iterator[Location]:
    """Something that a node sees only if it shares `location`.

    A folder of the same name on the node's own disk proves nothing, so put a new file in it.
    """
    path = Path(location.path)
    if not location.is_local or path.is_file():
        yield location
        return
    folder = next(parent for parent in (path, *path.parents) if parent.exists())
    marker = folder / f"_probe-{uuid.uuid4().hex}"
    try:
        marker.touch()
    except OSError:  # read-only, so it is an input, and its listing is witness enough
        yield location
        return
    try:
        yield Location.of(marker)
    finally:
        marker.unlink()


def _look(locations: Sequence[Location]) -> list[object]:
    def describe(location: Location) -> object:
        try:
            info = location.info()
            if location.is_local and info.type == fs.FileType.Directory:
                return location.children()
        except (OSError, Refused):
            return None
        return int(info.type), info.size

    return [describe(location) for location in locations]


def _ask(nodes: Sequence[NodeInfo], question: Callable[[], T]) -> Iterator[tuple[str, T]]:
    """Each node's name and answer. The question takes no CPU, so a busy node answers too."""
    task = ray.remote(num_cpus=0, max_retries=0)(lambda: question())
    on = partial(ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy, soft=False)
    answers = [task.options(scheduling_strategy=on(node["NodeID"])).remote() for node in nodes]
    for node, answer in zip(nodes, answers, strict=True):
        name = node["NodeManagerAddress"]
        while not ray.wait([answer], timeout=1)[0]:
            pass  # in short waits, which --wait-timeout can interrupt
        try:
            yield name, ray.get(answer)
        except (RayTaskError, RuntimeEnvSetupError) as error:
            cause = str(error).strip().splitlines()[-1]
            raise Failed(f"node {name} cannot run raygen: {cause}") from error
        except RayError:
            continue  # the node was lost meanwhile, and will be given no work
