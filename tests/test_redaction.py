"""No secret key is printed, or stored in a run's folder or a saved log, however odd its URI."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pyarrow import fs

import raygen as api
from raygen.storage.location import Location
from tests.fixtures.cases import KEPT
from tests.fixtures.small_job import write_job

# Every part of a key has this in it, so that a leak of just a piece is found too.
PIECE = "hush"
KEYS = ["hush1/hush2+hush3", "hush1@hush2", "hush1?hush2 hush3", "hush1%2Fhush2", "hush1'é\\hush2"]


def with_key(location, key):
    return location.uri.replace("://", f"://AKIA{PIECE}:{key}@")


def files_of(location):
    """The name and the bytes of every file below it."""
    for child in location.children():
        if child.info().is_file:
            yield child, child.read_bytes()
        elif child.info().type == fs.FileType.Directory:
            yield from files_of(child)


def leaks(*locations):
    files = [each for location in locations for each in files_of(location)]
    assert files
    return [file for file, content in files if PIECE.encode() in content + file.name.encode()]


@pytest.mark.parametrize("key", KEYS)
def test_generate_neither_stores_nor_prints_a_key(raygen, s3, key):
    source, output = s3 / "my data/in.jsonl", s3 / "my runs/a"
    source.write_bytes((KEPT / "records/input.jsonl").read_bytes())
    command = ["generate", KEPT / "records/model", with_key(source, key), with_key(output, key)]
    results = [raygen(*command, "--max-failed", 1), raygen("--debug", *command, "--limit", 1)]
    results += [raygen(name, with_key(output, key)) for name in ("show", "report")]
    assert [status for status, _, _ in results] == [0, 2, 0, 0]
    assert PIECE not in str(results)
    assert leaks(output) == []


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    "command",
    [
        ["run", "{uri}"],
        ["show", "here", "{uri}"],
        ["--debug", "run", "job.yaml", "--set", "output {uri}"],
        ["--debug", "run", "job.yaml", "--set", "output {uri}?region=eu"],
        ["--debug", "run", "job.yaml", "--set", "systems=[{uri}"],
        ["--debug", "run", "broken.yaml"],
        ["generate", KEPT / "records/model", KEPT / "records/input.jsonl", " {uri}"],
        ["generate", KEPT / "records/model", KEPT / "records/input.jsonl", "out", "--system={uri}"],
    ],
)
def test_a_usage_error_does_not_print_a_key(raygen, tmp_path, command, key):
    uri = f"s3://AKIA{PIECE}:{key}@bucket/my runs/a"
    (tmp_path / "job.yaml").write_text("task: records")
    (tmp_path / "broken.yaml").write_text(f"output: {uri}: [")
    status, out, err = raygen(*(str(each).format(uri=uri) for each in command))
    assert (status, PIECE in out + err) == (2, False)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["broken.yaml", "job.yaml"]


def test_an_error_of_the_python_api_has_no_key():
    with pytest.raises(api.Refused, match="unknown key") as refusal:
        api.run({"decode": {f"s3://AKIA{PIECE}:{PIECE}-api@bucket/a": 1}})
    assert PIECE not in str(refusal.value)


def test_a_key_in_the_environment_is_masked_wherever_it_turns_up(raygen, monkeypatch, tmp_path):
    key = f"sk-{PIECE}-0123456789abcdef"
    monkeypatch.setenv("SOME_API_KEY", key)
    assert "***" in raygen("show", key)[2]
    Location.of(tmp_path / "a.json").write_json({"sent": [{key: f"Bearer {key}"}]})
    assert json.loads((tmp_path / "a.json").read_text()) == {"sent": [{"***": "Bearer ***"}]}


def test_a_short_password_is_not_taken_out_of_the_data(tmp_path):
    uri = "s3://desk:lamp@bucket/a?token=oak"
    Location.of(uri)
    Location.of(tmp_path / "a.json").write_json([uri, "desk", "lamp", "oak"])
    stored = json.loads((tmp_path / "a.json").read_text())
    assert stored == ["s3://bucket/a?token=***", "desk", "lamp", "oak"]


LEAKY_SPEAKER = """
import sys
import torch

class Speaker(torch.nn.Module):
    def __init__(self, config):
        print("connecting to", {uri!r}, file=sys.stderr, flush=True)
        raise RuntimeError("cannot reach " + {uri!r})
"""


@pytest.mark.slow
@pytest.mark.parametrize("fails", [False, True])
def test_a_job_neither_stores_nor_prints_a_key(s3, tmp_path, fails):
    store = Location(with_key(s3 / "my runs", KEYS[0]))
    file = write_job(tmp_path, store)
    job = yaml.safe_load(file.read_text()) | {"generate": None, "systems": ["base"]}
    job["tune"] = {"space": {}}
    if fails:  # in a worker, whose log Ray writes
        (tmp_path / "leaky.py").write_text(LEAKY_SPEAKER.format(uri=store.uri))
        job["speaker"]["class"] = "leaky:Speaker"
    file.write_text(yaml.safe_dump(job))
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "raygen", "--debug", "run", file],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    kept = [Path(name) for name in re.findall("Ray's logs are in (.*)", done.stderr)]
    try:
        assert (done.returncode, len(kept)) == (fails, fails), done.stderr
        assert PIECE not in done.stdout + done.stderr
        assert leaks(s3 / "my runs/run", *map(Location.of, kept)) == []
        assert (s3 / "my runs/run/report.html").exists() != fails
        assert not fails or "cannot reach s3://bucket" in done.stderr
    finally:
        for folder in kept:
            shutil.rmtree(folder)
