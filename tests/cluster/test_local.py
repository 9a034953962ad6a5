import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import psutil
import pytest
import ray

from raygen.cluster.connection.local import _needs_logs, _redact_files, usable_cpus
from raygen.cluster.connection.reaper import watched_folder
from raygen.cluster.connection.session import Cluster, Reservation
from raygen.errors import Failed, Refused, TooManyBadRows
from tests.fixtures.processes import wait_until_ended


def test_a_cluster_that_is_never_started_does_not_import_ray():
    code = (
        "import sys; from raygen.cluster.connection.session import Cluster\n"
        "with Cluster() as cluster: assert not cluster.joined\n"
        "assert 'ray' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_default_is_every_cpu(cluster):
    assert cluster.reservation(None, 0) == Reservation(usable_cpus(), 0)
    assert cluster.reservation(1, 0) == Reservation(1, 0)


def test_more_than_the_machine_has_is_refused(cluster):
    cpus = usable_cpus()
    with pytest.raises(Refused, match=f"this machine has room for {cpus} .* not {cpus + 1}"):
        cluster.reservation(cpus + 1, 0)
    with pytest.raises(Refused, match="1 GPU"):
        cluster.reservation(int(ray.cluster_resources().get("GPU", 0)) + 1, 1)


def test_a_ray_that_is_running_is_used_and_left_running(cluster):
    session = ray.get_runtime_context().get_job_id()
    with Cluster() as second:
        second.start()
        assert not second.joined
    assert ray.get_runtime_context().get_job_id() == session


def test_workers_have_the_callers_home_and_priority(cluster):
    ask = ray.remote(lambda: (os.environ["HOME"], os.nice(0)))
    assert ray.get(ask.remote()) == (os.environ["HOME"], os.nice(0))


def test_what_stands_for_the_dashboards_agent_stays_alive(cluster):
    """The raylet ends with it, but Ray takes 20 seconds to notice."""
    [raylet] = [each for each in psutil.Process().children() if each.name() == "raylet"]
    commands = [" ".join(each.cmdline()) for each in raylet.children()]
    assert sum("signal.pause()" in command for command in commands) == 1
    assert not any("DashboardAgent" in command for command in commands)


def test_ray_refuses_a_call_with_another_token(cluster):
    def call(token):
        with grpc.insecure_channel(ray.get_runtime_context().gcs_address) as channel:
            method = channel.unary_unary("/ray.rpc.NodeInfoGcsService/GetClusterId")
            return method(b"", timeout=60, metadata=[("authorization", f"Bearer {token}")])

    assert call(os.environ["RAY_AUTH_TOKEN"])
    with pytest.raises(grpc.RpcError) as refusal:
        call("another")
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        (Failed, True),
        (OSError, True),
        (Refused, False),
        (TooManyBadRows, False),
        (SystemExit, False),
    ],
)
def test_logs_are_kept_only_for_a_failure_that_they_may_explain(error, kept):
    with pytest.raises(error), watched_folder(_needs_logs, _redact_files) as folder:
        raise error
    assert folder.exists() == kept
    if kept:
        folder.rmdir()


DRIVER = """
import json, os, signal, sys, time
import ray  # before raygen, as in a user's own program
from raygen.cluster.connection.session import Cluster

@ray.remote(num_cpus=1)
class Busy:
    def talk(self):
        print("from a worker"), print("from a worker", file=sys.stderr)
    def spin(self):
        time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
before = dict(os.environ), signal.getsignal(signal.SIGTERM)
try:
    with Cluster() as cluster:
        reservation = cluster.reservation(None, 0)
        busy = Busy.remote()
        ray.get(busy.talk.remote())
        busy.spin.remote()
        address = ray.get_runtime_context().gcs_address
        print(json.dumps([reservation.workers, address, os.environ["RAY_AUTH_TOKEN"]]), flush=True)
        sys.stdin.readline()
except KeyboardInterrupt:
    sys.exit(130)
assert before == (dict(os.environ), signal.getsignal(signal.SIGTERM))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "status"),
    [
        pytest.param(lambda driver: print(file=driver.stdin, flush=True), 0, id="exit"),
        pytest.param(lambda driver: os.killpg(driver.pid, signal.SIGINT), 130, id="ctrl-c"),
        pytest.param(lambda driver: driver.terminate(), 143, id="sigterm"),
        pytest.param(lambda driver: driver.kill(), -9, id="sigkill"),
    ],
)
def test_no_process_or_file_outlives_the_driver(end, status, tmp_path):
    # Not tmp_path for TMPDIR: Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        own = {"TMPDIR": scratch, "HOME": str(tmp_path), "RAY_AUTH_TOKEN": "the caller's"}
        inherited = {name: value for name, value in os.environ.items() if "RAY_" not in name}
        with psutil.Popen(
            [sys.executable, "-c", DRIVER],
            env=inherited | own,
            text=True,
            start_new_session=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        ) as driver:
            workers, address, token = json.loads(driver.stdout.readline() or driver.stderr.read())
            started = driver.children(recursive=True)
            end(driver)
            assert driver.wait(240) == status
            wait_until_ended(started)
            assert (driver.stdout.read(), driver.stderr.read()) == ("", "")

        assert len(started) >= 3
        assert (workers, address.partition(":")[0]) == (1, "127.0.0.1")
        assert len(token) == 64
        assert not list(tmp_path.iterdir())
        assert not list(Path(scratch).iterdir())
