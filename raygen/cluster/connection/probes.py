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

from raygen.cluster.connection.capacity import HEAD, AutoscalerLimits, read_limits
from raygen.cluster.submission.package import missing_packages
from raygen.errors import Failed, Refused
from raygen.storage.location import Location

T = TypeVar("T")
NodeInfo = dict[str, Any]  # an entry of `ray.nodes()`

SHARE_ADVICE = "use storage that every node reaches, such as an s3:// URI"


def live_nodes() -> list[NodeInfo]:
    return [node for node in ray.nodes() if node["Alive"]]


def ask_limits() -> AutoscalerLimits:
    head = [node for node in live_nodes() if HEAD in node["Resources"]]
    return next((limits for _, limits in _ask(head, read_limits)), AutoscalerLimits())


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
        markers = [stack.enter_context(_marker(location)) for location in locations]
        expected = _describe_all(markers)
        for name, found in _ask(nodes, partial(_describe_all, markers)):
            for location, ours, theirs in zip(locations, expected, found, strict=True):
                if theirs == ours:
                    continue
                if location.is_local:
                    raise Refused(f"{location} is not shared with node {name}: {SHARE_ADVICE}")
                raise Refused(f"node {name} cannot reach {location}: give it access to the store")


@contextmanager
def _marker(location: Location) -> Iterator[Location]:
    """A file or folder that a node can see only if it shares `location`.

    The node may have a folder of the same name on its own disk, so a new file is put in it.
    """
    path = Path(location.path)
    if not location.is_local or path.is_file():
        yield location
        return
    folder = next(parent for parent in (path, *path.parents) if parent.exists())
    marker = folder / f"_probe-{uuid.uuid4().hex}"
    try:
        marker.touch()
    except OSError:  # a read-only folder is an input, and its listing is compared instead
        yield location
        return
    try:
        yield Location.of(marker)
    finally:
        marker.unlink()


def _describe_all(locations: Sequence[Location]) -> list[object]:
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
    """Call `question` on each node. It reserves no CPU, so that a busy node answers too."""
    task = ray.remote(num_cpus=0, max_retries=0)(lambda: question())
    on = partial(ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy, soft=False)
    answers = [task.options(scheduling_strategy=on(node["NodeID"])).remote() for node in nodes]
    for node, answer in zip(nodes, answers, strict=True):
        name = node["NodeManagerAddress"]
        while not ray.wait([answer], timeout=1)[0]:
            pass  # short waits, so that --wait-timeout can interrupt them
        try:
            yield name, ray.get(answer)
        except (RayTaskError, RuntimeEnvSetupError) as error:
            cause = str(error).strip().splitlines()[-1]
            raise Failed(f"node {name} cannot run raygen: {cause}") from error
        except RayError:
            continue  # the node was lost meanwhile, and will be given no work
