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
class AutoscalerLimits:
    """The worker nodes that a cluster's autoscaler may start."""

    node_types: Sequence[tuple[Node, int]] = ()  # each type's resources and maximum count
    max_nodes: int | None = 0  # over all types; None if an autoscaler's limits are unknown


def read_limits() -> AutoscalerLimits:
    """Call this on the head. Ray has no API for it, so read what its launchers leave there."""
    # KubeRay's autoscaler runs in another container, in place of the head's monitor.
    if "--no-monitor" in os.environ.get("KUBERAY_GEN_RAY_START_CMD", ""):
        return AutoscalerLimits(max_nodes=None)
    file = Path("~/ray_bootstrap_config.yaml").expanduser()  # from `ray up`
    config = (yaml.safe_load(file.read_bytes()) if file.exists() else None) or {}
    types = [
        (each.get("resources", {}), each.get("max_workers", 0))
        for each in config.get("available_node_types", {}).values()
    ]
    return AutoscalerLimits(types, min(config.get("max_workers", 0), sum(n for _, n in types)))


def node_capacity(node: Node, gpus: float) -> int:
    """The workers that fit on one node. A worker's share of a GPU must lie on a single GPU."""
    cpus, cards = int(node.get("CPU", 0)), int(node.get("GPU", 0))
    if not gpus:
        return cpus
    return min(cpus, cards * math.floor(1 / gpus + 1e-9))


def capacity(nodes: Sequence[Node], limits: AutoscalerLimits, gpus: float) -> int:
    """The workers that are known to fit, once the autoscaler has added the largest nodes it may."""
    workers = sum(node_capacity(node, gpus) for node in nodes if HEAD in node)
    nodes_left = limits.max_nodes or 0
    types = [(node_capacity(node, gpus), count) for node, count in limits.node_types]
    for per_node, max_count in sorted(types, reverse=True):
        count = min(max_count, nodes_left)
        workers, nodes_left = workers + per_node * count, nodes_left - count
    return max(workers, sum(node_capacity(node, gpus) for node in nodes))
