"""`submit` and `jobs` against a real head, with token authentication and one node."""

import subprocess

import pytest

from tests.fixtures.cases import KEPT
from tests.fixtures.nodes import Nodes
from tests.fixtures.processes import free_port
from tests.fixtures.small_job import write_job
from tests.fixtures.writer import read_output

pytestmark = pytest.mark.slow

ENDLESS = ("--set", "speaker.epochs=100000")


@pytest.fixture(scope="module")
def head():
    with Nodes(dashboard=True) as nodes:
        nodes.add()
        yield nodes


@pytest.fixture
def raygen(head, s3, tmp_path):
    """Runs the command line in a folder that holds a job whose data and output are on S3."""
    write_job(tmp_path, s3)

    def run(*arguments, status=0, url=head.url, **env):
        done = head.raygen(*arguments, "--address", url, cwd=tmp_path, env=env, timeout=800)
        assert done.returncode == status, done.stdout + done.stderr
        assert head.token not in done.stdout + done.stderr
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return run


def statuses(raygen, key):
    lines = [line.split("\t") for line in raygen("jobs", "list").stdout.splitlines()]
    return {job: status for job, status, *_ in lines if job.partition(".")[0] == key}


def test_a_job_writes_from_s3_to_s3_and_its_status_comes_back(raygen, s3):
    """A job that trains and tunes too is in tests/cluster/test_machines.py."""
    for file in (KEPT / "entities").rglob("*.*"):
        (s3 / str(file.relative_to(KEPT))).write_bytes(file.read_bytes())
    (s3 / "bad.jsonl").write_bytes(
        (s3 / "entities/input.jsonl").read_bytes() + b'{"entities": []}\n'
    )

    def submit(input, output, **options):
        places = {"model": s3 / "entities/model", "input": s3 / input, "output": s3 / output}
        overrides = [f"--set=generate.{key}={place.uri}" for key, place in places.items()]
        overrides += ["--set=data=null", "--set=generate.max_failed=0"]
        return raygen("submit", "job.yaml", *overrides, "--id", output, **options)

    done = submit("entities/input.jsonl", "whole")
    assert read_output((s3 / "whole").uri)["row_index"].to_pylist() == [0, 1, 2, 3]

    # A scheduler's retry of a finished job runs nothing.
    assert submit("entities/input.jsonl", "whole").stdout == done.stdout
    assert statuses(raygen, "whole") == {"whole": "SUCCEEDED"}

    submit("bad.jsonl", "strict", status=3)


def test_a_failing_job_gives_its_reason_and_status_and_is_run_again(raygen, s3):
    (s3 / "data" / "train.csv").delete()
    done = raygen("submit", "job.yaml", "--id", "failing", status=2)
    assert "train.csv" in done.stdout
    assert "job failing ended with exit status 2" in done.stderr
    assert "train.csv" in raygen("jobs", "logs", "failing").stdout

    assert raygen("submit", "job.yaml", "--id", "failing", "--no-wait").stdout == "failing.2\n"
    raygen("jobs", "logs", "failing", "--follow", status=2)
    assert statuses(raygen, "failing") == {"failing": "FAILED", "failing.2": "FAILED"}


def test_a_stopped_job_is_a_failure(raygen, head, tmp_path):
    submit = "submit", "job.yaml", *ENDLESS, "--id", "stopped"
    assert raygen(*submit, "--no-wait").stdout == "stopped\n"
    assert "different job" in raygen("submit", "job.yaml", "--id", "stopped", status=2).stderr

    with head.popen("-m", "raygen", *submit, "--address", head.url, cwd=tmp_path) as retry:
        assert "rejoining job stopped" in retry.stderr.readline()
        assert "STOPPED" in raygen("jobs", "stop", "stopped").stdout
        assert retry.wait(240) == 1
        assert "job stopped was stopped" in retry.stderr.read()
    assert statuses(raygen, "stopped") == {"stopped": "STOPPED"}


def test_sigterm_stops_the_remote_job(raygen, head, tmp_path):
    submit = "submit", "job.yaml", *ENDLESS, "--id", "ended", "--address", head.url
    with head.popen("-m", "raygen", *submit, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        assert "submitted job ended" in process.stderr.readline()
        process.terminate()
        assert process.wait(240) == 1
    assert raygen("jobs", "status", "ended").stdout.startswith("ended\tSTOPPED")


@pytest.mark.parametrize("token", ["not-the-token", ""])
def test_a_wrong_or_missing_token_is_refused(raygen, token):
    done = raygen("submit", "job.yaml", "--id", "denied", status=2, RAY_AUTH_TOKEN=token)
    assert "wrong or missing token" in done.stderr
    assert "not-the-token" not in done.stderr
    assert statuses(raygen, "denied") == {}


def test_the_address_option_overrides_the_environment(raygen):
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert "no job 'x'" in raygen("jobs", "status", "x", status=2, RAY_ADDRESS=nowhere).stderr
