"""cluster.yaml and jobs/rayjob.yaml, as far as they can be checked with no cloud."""

import re
import shlex
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ray.autoscaler._private.util import prepare_config, validate_config
from typer.main import get_command

from raygen.cli import app
from raygen.cluster.connection.capacity import HEAD, AutoscalerLimits, capacity, read_limits
from raygen.cluster.submission.package import _NEEDED
from raygen.config import load_job

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DEPENDENCIES = {Requirement(line).name for line in PROJECT["dependencies"]}
PRETRAINED = {Requirement(line).name for line in PROJECT["optional-dependencies"]["pretrained"]}


def pins(text):
    found = re.findall(r"([\w-]+)(?:\[[\w,]+\])?==([\w.]+)", text)
    return {canonicalize_name(name): version for name, version in found}


TESTED = pins((ROOT / "tested-versions.txt").read_text())


@pytest.fixture
def config():
    """With Ray's defaults merged in, as `ray up` has it."""
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_the_cluster_fits_rays_schema(config):
    validate_config(config)
    with pytest.raises(jsonschema.ValidationError):
        validate_config(config | {"max_wrokers": 1})


def test_the_cluster_needs_a_token_and_hides_its_dashboard(config):
    assert config["auth_mode"] == "token"
    hosts = re.findall(r"--dashboard-host=(\S+)", " ".join(config["head_start_ray_commands"]))
    assert hosts == ["127.0.0.1"]
    assert "security_group" not in config["provider"]  # Ray's own admits only SSH


def test_every_node_gets_the_tested_versions(config):
    for role in ("head", "worker"):
        assert config["docker"][f"{role}_image"].startswith(f"rayproject/ray:{TESTED['ray']}-py311")
        commands = " ".join(config[f"{role}_setup_commands"])
        assert pins(commands) == {name: TESTED[name] for name in DEPENDENCIES | PRETRAINED}
        assert "ray-wheels" not in commands  # the nightly build that Ray's defaults install


def test_gpu_workers_are_spot_and_scale_from_zero(config, tmp_path, monkeypatch):
    head, gpu = (config["available_node_types"][name] for name in ("head", "gpu"))
    assert head["resources"] == {"CPU": 0}
    assert gpu["min_workers"] == 0
    assert gpu["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))
    assert capacity([{HEAD: 1}], read_limits(), gpus=1) == 8


def test_workers_are_asked_for_every_dependency_that_they_import():
    drivers = {"typer", "optuna", "jinja2", "matplotlib", "pooch"}
    assert DEPENDENCIES - set(_NEEDED.values()) == {"ray", *drivers}


def test_the_rayjob_runs_a_valid_job_that_fits_its_workers(tmp_path):
    files, rayjob = yaml.safe_load_all((ROOT / "jobs" / "rayjob.yaml").read_text())
    cluster = rayjob["spec"]["rayClusterSpec"]
    assert (cluster["rayVersion"], cluster["authOptions"]) == (TESTED["ray"], {"mode": "token"})
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"

    name, *arguments = shlex.split(rayjob["spec"]["entrypoint"].removeprefix("python -m raygen"))
    options = get_command(app).commands[name].make_context(name, arguments).params
    head = cluster["headGroupSpec"]["template"]["spec"]
    file = Path(options["job_file"])
    assert (options["address"], str(file.parent)) == (
        "auto",
        head["containers"][0]["volumeMounts"][0]["mountPath"],
    )
    assert head["volumes"][0]["configMap"]["name"] == files["metadata"]["name"]

    (tmp_path / file.name).write_text(files["data"][file.name])
    job = load_job(tmp_path / file.name)
    assert job.data.train.startswith("s3://")
    [group] = cluster["workerGroupSpecs"]
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    node = {"CPU": int(limits["cpu"]), "GPU": int(limits["nvidia.com/gpu"])}
    limits = AutoscalerLimits([(node, group["maxReplicas"])], group["maxReplicas"])
    assert (group["minReplicas"], cluster["enableInTreeAutoscaling"]) == (0, True)
    for stage in job.resources.given().values():
        assert (stage.get("workers") or stage["max_workers"]) <= capacity([], limits, stage["gpus"])
