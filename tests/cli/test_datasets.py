"""`raygen datasets get`, from a server on loopback."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from raygen.pipeline import datasets
from tests.fixtures.manual import ROOT

FILES = {"a.csv": b"x,y\n1,2\n", "b.csv": b"x,y\n3,4\n"}


@pytest.fixture
def served(tmp_path_factory, monkeypatch):
    """A folder, and its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path_factory.mktemp("served")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def small(served, monkeypatch):
    folder, url = served
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    wanted = replace(datasets.find("e2e"), url=url, sha256=digests)
    monkeypatch.setattr(datasets, "find", lambda name: wanted)
    return folder


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_files_are_fetched_once_with_their_terms(raygen, small, tmp_path):
    for _ in range(2):
        status, out, _ = raygen("datasets", "get", "e2e", "data")
        assert (status, contents(tmp_path / "data")) == (0, FILES)
        assert "CC BY-SA 4.0" in out
        (small / "a.csv").unlink(missing_ok=True)


@pytest.mark.parametrize(("content", "message"), [(b"other", "SHA-256"), (None, "404")])
def test_a_wrong_or_missing_file_is_not_kept(raygen, small, tmp_path, content, message):
    (small / "b.csv").write_bytes(content) if content else (small / "b.csv").unlink()
    status, _, err = raygen("datasets", "get", "e2e", "data")
    assert (status, list(contents(tmp_path / "data"))) == (1, ["a.csv"])
    assert message in err.splitlines()[-1]


def test_an_existing_file_with_other_content_is_not_replaced(raygen, small, tmp_path):
    (tmp_path / "b.csv").write_text("mine")
    assert raygen("datasets", "get", "e2e", ".")[0] == 2
    assert contents(tmp_path) == {"b.csv": b"mine"}


@pytest.mark.parametrize("name", ["e2e", "viggo", "entities"])
def test_the_checksums_are_those_of_the_public_files(raygen, served, public_data, tmp_path, name):
    folder, url = served
    (folder / name).symlink_to(public_data.resolve() / name)
    assert raygen("datasets", "get", name, "data", "--mirror", f"{url}/{name}")[0] == 0
    assert contents(tmp_path / "data") == contents(public_data / name)


@pytest.mark.parametrize(
    ("job", "hint"),
    [
        ("e2e", "raygen datasets get e2e "),
        ("viggo", "raygen datasets get viggo "),
        ("gigaword-full", "raygen datasets get entities "),
        ("nyt", "raygen datasets get entities "),
        ("cnndm", "huggingface.co/datasets/abisee/cnn_dailymail"),
        ("cnndm-full", "huggingface.co/datasets/abisee/cnn_dailymail"),
    ],
)
def test_a_shipped_job_says_where_its_data_is(raygen, job, hint):
    status, _, err = raygen("run", ROOT / f"jobs/{job}.yaml", "--set", "data.root=none")
    assert status == 2
    assert hint in err
