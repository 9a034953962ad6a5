"""Folders that each format version wrote must open for ever. Never write those in `kept` again."""

import json
import pickle
import shutil
from pathlib import Path

import duckdb
import pytest
import torch

from raygen.pipeline import bulk
from raygen.storage.manifest import NEWEST_FORMAT
from raygen.storage.tables import read_table
from tests.fixtures.writer import read_rows

KEPT = sorted((Path(__file__).parent / "kept").glob("v*/*"))


@pytest.fixture(params=KEPT, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def kept(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def records(tmp_path):
    shutil.copytree(Path(__file__).parent / "kept/v1/records", tmp_path, dirs_exist_ok=True)
    return tmp_path


def products(rows):
    return [row for row in rows if row["status"] != "continuation"]


def test_every_task_is_kept():
    tasks, versions = ("records", "entities", "summary"), range(1, NEWEST_FORMAT + 1)
    kept = {(folder.parent.name, folder.name) for folder in KEPT}
    # Format 3 is for tables with variants, 4 for models with a student, and 5 for entity lists.
    unused = {(version, task) for version in ("v3", "v4") for task in ("entities", "summary")}
    unused |= {("v5", "records"), ("v5", "summary")}
    assert kept == {(f"v{version}", task) for version in versions for task in tasks} - unused


def test_a_kept_model_writes_what_it_wrote_and_unpickles_nothing(raygen, kept, monkeypatch):
    for module, name in ((torch, "load"), (pickle, "load"), (pickle, "loads")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("unpickled"))
    assert raygen("generate", "model", "input.jsonl", "again", "--max-failed", 1)[0] == 0
    for now, then in zip(read_rows("again"), read_rows("output"), strict=True):
        for name, value in then.items():
            assert now[name] == (pytest.approx(value, abs=1e-3) if type(value) is float else value)
    for system in json.loads((kept / "model/systems.json").read_text())["systems"]:
        raygen("generate", "model", "input.jsonl", system, "--system", system)
        assert all(row["generated_text"] for row in products(read_rows(system)))


def test_a_kept_output_is_shown_reused_and_continued(raygen, kept):
    rows, command = read_rows("output"), ["generate", "model", "input.jsonl"]
    assert rows[0]["generated_text"].splitlines()[0] in raygen("show", "output")[1]
    assert raygen("report", "output")[0] == 0
    raygen(*command, "reused", "--reuse", "output")
    assert json.loads((kept / "reused/_summary.json").read_text())["reused"] == len(products(rows))
    assert raygen(*command, "output", "--max-failed", 1)[0] == 0
    assert read_rows("output") == rows


def test_a_kept_output_is_exported_into_its_input(raygen, kept):
    assert raygen("export", "output", "all.jsonl", "--into", "new text")[0] == 0
    texts = [
        row["generated_text"] if row["status"] == "ok" else None for row in read_rows("output")
    ]
    assert read_table("all.jsonl") == read_table("input.jsonl").append_column("new text", [texts])


def test_an_unfinished_output_of_format_1_is_completed_as_one_table(records, cluster, monkeypatch):
    """Its first part is the kept one, whose texts were never checked for claims."""
    monkeypatch.chdir(records)
    rows, manifest_file = read_rows("output"), records / "output/_raygen/manifest.json"
    lines = (records / "input.jsonl").read_text()
    (records / "input.jsonl").write_text(lines + lines.replace('"name": "', '"name": "New '))
    spec, options = bulk.open_system(str(records / "model")), bulk.Options(max_failed=1)
    bulk.generate(spec, "input.jsonl", "whole", cluster=cluster, options=options)
    origin = json.loads((records / "whole/_raygen/manifest.json").read_text())["origin"]
    manifest = json.loads(manifest_file.read_text())
    manifest_file.write_text(json.dumps(manifest | {"origin": origin, "shards": [len(rows)] * 2}))
    for name in ("_SUCCESS", "_summary.json"):
        (records / "output" / name).unlink()

    summary = bulk.generate(spec, "input.jsonl", "output", cluster=cluster, options=options)
    assert (summary.rows, summary.reused) == (2 * len(rows), len(rows))
    query = "SELECT generated_text, status, unsupported FROM '{}/*.parquet' ORDER BY row_index"
    completed, whole = (duckdb.sql(query.format(name)).fetchall() for name in ("output", "whole"))
    assert completed == whole
    assert None not in [unsupported for *_, unsupported in completed]


@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        ("systems.json", lambda b: b.replace(b'_version": 1', b'_version": 99'), "newer raygen"),
        ("systems.json", lambda b: b[: len(b) // 2], "is damaged"),
        ("systems.json", lambda b: b.replace(b'"width": ', b'"width": 1'), "is damaged"),
        ("systems.json", lambda b: b.replace(b'"attributes"', b'"other"'), "is damaged"),
        ("parts/speaker/*", lambda b: b[:-1] + bytes([b[-1] ^ 1]), "does not match its checksum"),
    ],
)
def test_a_newer_or_damaged_model_is_named(raygen, records, pattern, change, message):
    [file] = (records / "model").glob(pattern)
    file.write_bytes(change(file.read_bytes()))
    status, _, err = raygen("generate", "model", "input.jsonl", "out")
    assert status in (1, 2)
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize("command", ["show", "report"])
@pytest.mark.parametrize("pattern", ["_summary.json", "_raygen/*.json", "part-*"])
def test_a_damaged_output_is_named(raygen, records, command, pattern):
    [file] = (records / "output").glob(pattern)
    file.write_bytes(file.read_bytes()[:20])
    status, _, err = raygen(command, "output")
    assert (status in (1, 2), err.count("\n")) == (True, 1)
    assert "damaged" in err
