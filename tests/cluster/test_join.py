"""Drivers that join a real cluster of a head and two nodes, one of which declares two GPUs."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

import raygen
from tests.fixtures.nodes import Nodes
from tests.fixtures.processes import free_port

pytestmark = pytest.mark.slow

DRIVER = """
import logging, sys, time
import ray
from raygen.cluster.connection.session import Reservation, Cluster
from raygen.errors import Failed, Refused
from raygen.storage.location import Location

def refusal(call, *arguments):
    try:
        call(*arguments)
    except Refused as error:
        return str(error)

logging.getLogger("raygen").addHandler(logging.StreamHandler())
logging.getLogger("raygen").setLevel(logging.INFO)
exec(sys.argv[2])
try:
    with Cluster(sys.argv[1]) as cluster:
        cluster.start()
        exec(sys.argv[3])
except Failed as error:
    print(error, file=sys.stderr)
    sys.exit(error.exit_status)
"""


@pytest.fixture(scope="module")
def shared():
    with Nodes() as nodes:
        nodes.add(cpus=1)
        nodes.add(cpus=4, gpus=2)
        yield nodes


@contextmanager
def extra_node(nodes, **options):
    node = nodes.add(**options)
    try:
        yield
    finally:
        nodes.remove(node)


def drive(nodes, code="", *, status=0, address=None, before="", cwd=None, **env):
    """What the driver printed; or, if it should fail, its one line on standard error."""
    arguments = (address or nodes.address, before, code)
    done = nodes.python("-c", DRIVER, *arguments, env=env, cwd=cwd or nodes.folder)
    assert done.returncode == status, done.stderr
    assert nodes.token not in done.stdout + done.stderr
    lines = (done.stderr if status else done.stdout).splitlines()
    return [line for line in lines if not line.startswith("waiting up to")]


def test_a_joined_cluster_gives_two_workers_by_default_and_refuses_more_than_it_has(shared):
    code = """
assert cluster.joined
assert cluster.reservation(None, None) == Reservation(2, 1)
assert cluster.reservation(None, 0) == Reservation(2, 0)
assert cluster.reservation(5, 0) == Reservation(5, 0)
assert cluster.reservation(4, 0.5) == Reservation(4, 0.5)
cluster.reservation(3, 1)
"""
    stated, refused = drive(shared, code, status=2, address="auto")
    assert "taking at most 2 workers" in stated
    assert "room for 2 workers of 1 CPU and 1 GPU, not 3" in refused


def test_an_address_with_no_cluster_is_refused(shared):
    address = f"127.0.0.1:{free_port()}"
    [line] = drive(shared, status=2, address=address)
    assert f"no Ray cluster answers at {address}" in line


def test_the_dashboard_url_is_refused_as_an_address_to_join(shared):
    [line] = drive(shared, status=2, address=shared.url)
    assert "raygen submit" in line


@pytest.mark.parametrize("token", ["not-the-token", ""])
def test_a_wrong_or_missing_token_is_refused(shared, token):
    [line] = drive(shared, status=2, RAY_AUTH_TOKEN=token)
    assert "wrong or missing token" in line
    assert "not-the-token" not in line


def test_another_version_of_ray_is_refused(shared):
    [line] = drive(shared, status=2, before="ray.__version__ = '2.1.0'")
    assert "the cluster runs Ray 2." in line
    assert "this is Ray 2.1.0" in line


def test_workers_run_the_drivers_raygen(shared, tmp_path):
    shutil.copytree(Path(raygen.__file__).parent, tmp_path / "raygen")
    (tmp_path / "raygen" / "only_here.py").write_text("WORD = 'shipped'")
    code = (
        "print(ray.get(ray.remote(lambda: __import__('raygen.only_here').only_here.WORD).remote()))"
    )
    assert drive(shared, code, PYTHONPATH=str(tmp_path)) == ["shipped"]


def test_requests_are_checked_against_the_autoscaler_limits(shared, s3):
    kinds = {"gpu": {"max_workers": 6, "resources": {"CPU": 4, "GPU": 1}}}
    file = shared.folder / "ray_bootstrap_config.yaml"
    file.write_text(yaml.safe_dump({"max_workers": 6, "available_node_types": kinds}))
    code = f"""
assert cluster.reservation(6, 1) == Reservation(6, 1)
print(refusal(cluster.reservation, 7, 1))
print(refusal(cluster.require_shared, Location("/tmp")))
cluster.require_shared(Location({s3.uri!r}))
cluster.wait_timeout = 6
group = ray.util.placement_group([{{"GPU": 1}}] * 6)
try:
    with cluster.waiting("6 workers"):
        while not group.wait(1):
            pass
except Failed as error:
    print(error)
"""
    try:
        too_many, local, gave_up = drive(shared, code)
    finally:
        file.write_text("{}")
    assert "can grow to hold 6 workers" in too_many
    assert "/tmp is a local path" in local
    assert "gave up after 6 s of waiting for 6 workers" in gave_up


def test_a_path_that_a_node_cannot_reach_is_refused(shared, s3, tmp_path):
    common, private = tmp_path / "common", tmp_path / "private"
    common.mkdir(), private.mkdir()
    (private / "rows.csv").write_text("name\n")
    # The node has a folder of that name too, but on a disk of its own.
    own_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    own_disk += ['mount -t tmpfs none "$0" && exec "$@"', str(private)]
    if not shutil.which("unshare") or subprocess.run([*own_disk, "true"]).returncode:
        pytest.skip("cannot make a mount namespace")
    code = f"""
cluster.require_shared(Location("{common}/new/output"), Location({s3.uri!r}))
for path in ["{private}", "{private}/new/output", "{private}/rows.csv"]:
    print(refusal(cluster.require_shared, Location(path)))
"""
    with extra_node(shared, prefix=own_disk):
        lines = drive(shared, code)
    assert [line.partition(" is not shared with node 127.0.0.1")[0] for line in lines] == [
        str(private / name) for name in ("", "new/output", "rows.csv")
    ]
    assert [path.name for path in tmp_path.glob("*/*")] == ["rows.csv"]


def test_a_node_without_a_package_is_named(shared, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['rouge_score'] = None")
    with extra_node(shared, env={"PYTHONPATH": str(tmp_path)}):
        [line] = drive(shared, "cluster.require_shared()", status=2)
    assert "node 127.0.0.1 lacks rouge-score" in line
