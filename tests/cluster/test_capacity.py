import time

import pytest
import yaml

from raygen.cluster.connection import deadline as deadlines
from raygen.cluster.connection.capacity import HEAD, AutoscalerLimits, capacity, read_limits
from raygen.errors import Failed

HEAD_NODE = {HEAD: 1}


@pytest.mark.parametrize(
    ("nodes", "gpus", "workers"),
    [
        ([{"CPU": 4}, {"CPU": 2, "GPU": 1}], 0, 6),
        ([{"CPU": 4}, {"CPU": 2, "GPU": 1}], 1, 1),
        ([{"CPU": 2, "GPU": 1}], 0.25, 2),  # each needs a CPU too
        ([{"CPU": 16, "GPU": 2}], 0.6, 2),  # what is left of two GPUs is not a third share
        ([{"CPU": 16, "GPU": 1}], 0.1, 10),
        ([{"GPU": 8}], 1, 0),
    ],
)
def test_capacity_of_fixed_nodes(nodes, gpus, workers):
    assert capacity([HEAD_NODE, *nodes], AutoscalerLimits(), gpus) == workers


def test_capacity_counts_the_largest_nodes_that_the_autoscaler_may_add():
    small, large = {"CPU": 4, "GPU": 1}, {"CPU": 8, "GPU": 4}
    limits = AutoscalerLimits([(small, 10), (large, 2)], max_nodes=3)
    assert capacity([HEAD_NODE], limits, 1) == 4 + 4 + 1
    assert capacity([HEAD_NODE, small], limits, 1) == 4 + 4 + 1  # it is one of the three
    assert capacity([{HEAD: 1, "CPU": 2}], limits, 0) == 2 + 8 + 8 + 4


def test_autoscaler_limits_are_read_from_the_launcher_config(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert read_limits().max_nodes == 0
    kinds = {"head": {"max_workers": 0}, "gpu": {"max_workers": 3, "resources": {"GPU": 1}}}
    config = {"max_workers": 8, "available_node_types": kinds}
    (tmp_path / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))
    assert read_limits() == AutoscalerLimits([({"GPU": 1}, 3), ({}, 0)], max_nodes=3)
    monkeypatch.setenv("KUBERAY_GEN_RAY_START_CMD", "ray start --head --no-monitor --block")
    assert read_limits().max_nodes is None


def test_a_long_wait_is_announced_and_then_fails(monkeypatch, caplog):
    def wait_for_ever():
        while True:
            time.sleep(0.01)

    monkeypatch.setattr(deadlines, "_QUIET_SECONDS", 0.01)
    caplog.set_level("INFO")
    with (
        pytest.raises(Failed, match=r"after 0\.1 s of waiting for 3 workers.*--wait-timeout"),
        deadlines.deadline("3 workers", 0.1),
    ):
        wait_for_ever()
    assert caplog.messages == ["waiting up to 0.1 s for 3 workers"]


def test_a_short_wait_says_nothing(caplog):
    caplog.set_level("INFO")
    with deadlines.deadline("3 workers", 0):
        pass
    assert not caplog.messages
