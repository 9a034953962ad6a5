"""How many workers a cluster can hold, with the nodes that it has and those that it can add."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

Node = Mapping[str, float]  # a node's resources, by name
HEAD = "node:__internal_head__"  # the resource that marks the head


@dataclass(frozen=True)
class Growth:
    """The nodes that a cluster's autoscaler may start."""

    kinds: Sequence[tuple[Node, int]] = ()  # each with the most that there can be of it
    most: int | None = 0  # of all kinds together; None if there is an autoscaler but no telling


def read_growth() -> Growth:
    """On the head. Ray has no call for this, so look at what its launchers leave there."""
    # KubeRay's autoscaler runs in another container, in place of the head's monitor.
    if "--no-monitor" in os.environ.get("KUBERAY_GEN_RAY_START_CMD", ""):
        return Growth(most=None)
    file = Path("~/ray_bootstrap_config.yaml").expanduser()  # from `ray up`
    config = (yaml.safe_load(file.read_bytes()) if file.exists() else None) or {}
    kinds = [
        (kind.get("resources", {}), kind.get("max_workers", 0))
        for kind in config.get("available_node_types", {}).values()
    ]
    return Growth(kinds, min(config.get("max_workers", 0), sum(most for _, most in kinds)))


def room_on(node: Node, gpus: float) -> int:
    """Workers that fit on one node. A fraction of a GPU cannot be made up from two GPUs."""
    cpus, cards = int(node.get("CPU", 0)), int(node.get("GPU", 0))
    if not gpus:
        return cpus
    return min(cpus, cards * math.floor(1 / gpus + 1e-9))


def room(nodes: Sequence[Node], growth: Growth, gpus: float) -> int:
    """Workers that are known to fit, once the cluster has grown."""
    grown = sum(room_on(node, gpus) for node in nodes if HEAD in node)
    left = growth.most or 0
    for fits, most in sorted(((room_on(node, gpus), n) for node, n in growth.kinds), reverse=True):
        count = min(most, left)
        grown, left = grown + fits * count, left - count
    return max(grown, sum(room_on(node, gpus) for node in nodes))
