"""What `submit` sends, and how it handles bad answers, against a stand-in for the Jobs API."""

import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import ray
import yaml

from tests.fixtures.processes import free_port

TOKEN = "a-token-for-this-test"
JOB = {"data": {"train": "s3://shop/$(reboot).csv", "target": "it's; text"}, "output": "runs"}


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/api/version":
            self.answer({"ray_version": self.server.version})
        elif self.path == "/api/jobs/":
            self.answer([])
        elif self.path.startswith("/api/packages/"):
            self.answer({}, 404)
        elif self.server.job is None:
            self.close_connection = True  # the network has gone
        elif self.path.endswith("/logs"):
            self.answer({"logs": "the log\n"})
        else:
            self.answer({"type": "SUBMISSION", "entrypoint": "", **self.server.job})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.sent.append((self.path, body))
        self.answer({"job_id": "k", "submission_id": "k"})

    do_PUT = do_POST

    def answer(self, value, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api():
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.version, server.sent, server.job = ray.__version__, [], {"status": "SUCCEEDED"}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def submit(api, tmp_path):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(JOB))

    def run(*arguments, status, url=api.url):
        done = subprocess.run(
            [sys.executable, "-m", "raygen", "submit", "job.yaml", "--address", url, *arguments],
            env=os.environ | {"RAY_AUTH_TOKEN": TOKEN},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def test_only_raygen_and_the_resolved_job_are_sent(api, submit, tmp_path):
    (tmp_path / ".env").write_text("SECRET=1")
    (tmp_path / "notes.py").write_text("")
    done = submit("--set", "speaker.learning_rate=0.00001", "--overwrite", status=0)
    assert done.stdout == "the log\n"
    assert done.stderr.endswith("every node must share the paths in output\n")

    (_, package), (_, request) = api.sent
    files = zipfile.ZipFile(io.BytesIO(package))
    assert {name.partition("/")[0] for name in files.namelist()} == {"raygen", "job.yaml"}
    assert "raygen/cli/submit.py" in files.namelist()
    job = yaml.safe_load(files.read("job.yaml"))
    assert job["data"]["train"] == JOB["data"]["train"]
    assert (job["output"], job["speaker"]) == (str(tmp_path / "runs"), {"learning_rate": 1e-5})
    assert TOKEN.encode() not in request
    assert list(json.loads(request)["runtime_env"]) == ["working_dir"]
    assert json.loads(request)["entrypoint"] == (
        "python -m raygen run job.yaml --address auto --wait-timeout 600 --overwrite"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--set", "speaker.widht=8"], "did you mean 'width'"),
        (["--set", "output=s3://me:hunter2@shop/run"], "output has a credential"),
        (["--set", "data.dev=abfs://shop/dev.csv?sig=hunter2"], "data.dev has a credential"),
        (["--id", "a; b"], "--id takes"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_sent(api, submit, arguments, words):
    done = submit(*arguments, status=2)
    assert words in done.stderr
    assert "hunter2" not in done.stderr
    assert not api.sent


def test_an_address_with_no_cluster_is_refused(submit):
    place = f"127.0.0.1:{free_port()}"
    done = submit(status=2, url=f"http://me:hunter2@{place}")
    assert f"no Ray cluster answers at http://{place}:" in done.stderr
    assert "URL of Ray's dashboard" in submit(status=2, url=place).stderr


def test_another_version_of_ray_is_refused(api, submit):
    api.version = "2.40.0"
    assert "the cluster runs Ray 2.40.0" in submit(status=2).stderr
    assert not api.sent


def test_a_head_without_a_package_is_named(api, submit):
    message = "Traceback ...\nModuleNotFoundError: No module named 'torch'\n"
    api.job = {"status": "FAILED", "driver_exit_code": 1, "message": message}
    assert "the cluster's head lacks torch" in submit(status=2).stderr


@pytest.mark.slow
def test_a_lost_connection_leaves_the_job_running(api, submit):
    api.job = None
    done = submit("--id", "k", status=1)
    assert f"raygen jobs logs k --follow --address {api.url}" in done.stderr
    assert not any(path.endswith("/stop") for path, _ in api.sent)
