"""Jobs whose training texts a language model writes, here a scripted server."""

import json
import os
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import psutil
import pytest

from raygen.cluster.connection.session import Cluster
from raygen.config import Job, load_job
from raygen.errors import Failed, Refused
from raygen.pipeline.model import ModelBuilder
from raygen.pipeline.teacher import taught
from raygen.storage.tables import read_table
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from raygen.tasks.records.table.splits import Split
from tests.fixtures.endpoint import facts, products
from tests.fixtures.manual import ROOT, blocks
from tests.fixtures.pretrained import save_tiny
from tests.fixtures.processes import wait_until, wait_until_ended
from tests.fixtures.writer import read_output


@pytest.fixture
def job(server, tmp_path):
    rows = [row | {"cost": "secret", "text": "Our own words."} for row in products(40)]
    train = str(write_csv(rows, tmp_path / "train.csv"))

    def make(**teacher):
        data = {"train": train, "target": "text", "attributes": ["name", "colour"]}
        teacher = {"model": "openai:m", "base_url": server.url, "rows": 20} | teacher
        return Job.parse({"data": data, "teacher": teacher, "output": str(tmp_path / "run")})

    return make


def training_texts(job):
    return read_table(taught(job, Cluster()).data.train)["text"].to_pylist()


def test_only_texts_that_pass_are_learned_and_only_the_facts_are_sent(job, server):
    def invents_for_red(request):
        own = facts(request)
        return f"The {own['name']} is red and holds 2 litres." if own["colour"] == "red" else None

    server.script = invents_for_red
    texts = training_texts(job(rows=30, decode={"retries": 0}))
    colours = [facts(request)["colour"] for request in server.requests]
    assert len(colours) == len(server.asked()) == 30
    assert colours.count("red") == 10  # all of them, as the later rounds try to cover it
    assert len(texts) == 20
    assert not any("litres" in text or "own words" in text for text in texts)
    assert not any(each in json.dumps(server.requests) for each in ("secret", "own words"))


def test_edits_are_learned_and_never_replaced(job, server, tmp_path):
    training_texts(job())
    file = tmp_path / "run/teacher/texts.csv"
    file.write_bytes(edited := file.read_bytes().replace(b" is ", b" comes in "))
    assert all(" comes in " in text for text in training_texts(job(decode={"concurrency": 2})))
    with pytest.raises(Refused, match=r"other settings of the teacher \(model\)"):
        training_texts(job(model="openai:other"))
    assert file.read_bytes() == edited

    file.unlink()
    assert all(" is " in text for text in training_texts(job()))
    assert len(server.requests) == 20


def test_a_teacher_that_gets_nothing_right_is_stopped_after_one_round(job, server, tmp_path):
    server.script = lambda request: "I'm sorry, I cannot help with that."
    with pytest.raises(Failed, match="0 of the teacher's 12 texts passed"):
        training_texts(job(decode={"retries": 0}))
    assert len(server.requests) == 12
    assert not (tmp_path / "run/teacher/texts.csv").exists()


def test_a_local_teacher_is_checked_too(job, tmp_path):
    untrained = f"hf:{save_tiny(tmp_path / 'tiny', 'llama')}"
    decode = {"retries": 0, "max_new_tokens": 2, "system_prompt": "Write."}
    with pytest.raises(Failed, match="0 of the teacher's 12 texts passed"):
        training_texts(job(model=untrained, base_url=None, decode=decode))


def test_replies_are_not_given_up_for_new_settings_without_overwrite(job, server):
    with pytest.raises(Failed, match="budget"):
        training_texts(job(decode={"budget": 1000, "max_new_tokens": 10}))
    paid = len(server.requests)
    with pytest.raises(Refused, match="--overwrite"):
        training_texts(job(model="openai:other"))
    assert len(server.requests) == paid


def test_the_budget_is_for_all_the_rounds(job, server):
    with pytest.raises(Failed, match="budget"):
        training_texts(job(decode={"budget": 1900, "max_new_tokens": 10}))
    assert 12 <= len(server.requests) <= 1900 // 110
    assert len(training_texts(job(decode={"max_new_tokens": 10}))) == len(server.requests) == 20


@pytest.mark.slow
def test_a_killed_job_asks_again_only_for_the_replies_in_flight(job, server, tmp_path):
    released, places = threading.Event(), count()

    def stall_within_the_second_round(request):
        if next(places) >= 14:
            released.wait()

    server.script = stall_within_the_second_round
    (tmp_path / "job.yaml").write_text(json.dumps(job().given()))
    command = [sys.executable, "-m", "raygen", "train", "job.yaml"]
    with psutil.Popen(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}) as driver:
        try:
            wait_until(lambda: len(server.requests) == 16 or driver.poll(), "the job to stall")
            threading.Event().wait(1)  # for the two replies that did arrive to be stored
            started = driver.children(recursive=True)
        finally:
            driver.kill()
            released.set()
    wait_until_ended(started)
    assert len(training_texts(job())) == 20
    assert sorted(server.asked().values()) == [1] * 18 + [2] * 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"teacher": {"model": "gpt"}}, "must be openai:NAME or hf:NAME"),
        ({"teacher": {"model": "openai:m"}}, "needs `base_url`"),
        ({"task": "summary"}, "for a records job"),
    ],
)
def test_a_teacher_that_cannot_work_is_refused(changes, cause):
    keys = {"data": {"train": "t.csv"}, "teacher": {"model": "hf:m"}, "output": "out"}
    with pytest.raises(Refused, match=cause):
        Job.parse(keys | changes)


def test_a_mistyped_path_is_found_before_any_request(job, server, raygen, tmp_path):
    (tmp_path / "job.yaml").write_text(json.dumps(job().given()))
    status, _, err = raygen("run", "job.yaml", "--set", "data.test=absent.csv")
    assert (status, "absent.csv" in err, server.requests) == (2, True, [])


def test_init_offers_a_teacher_for_a_table_with_no_texts(raygen, tmp_path):
    rows = [row | {TARGET: ""} for row in catalogue(30, seed=0)]
    status, out, _ = raygen("init", write_csv(rows, tmp_path / "t.csv"))
    assert (status, "teacher.model" in out) == (0, True)
    with pytest.raises(Refused, match="openai:NAME or hf:NAME"):
        load_job(tmp_path / "job.yaml")
    job = load_job(tmp_path / "job.yaml", ["teacher.model=hf:m"])
    assert job.data.attributes == [name for name in rows[0] if name not in ("sku", TARGET)]


def test_an_export_with_variants_is_asked_for_product_by_product(raygen, server, tmp_path):
    export = read_table(ROOT / "examples/shop-export.csv").to_pylist()
    write_csv([row | {"Body (HTML)": ""} for row in export], tmp_path / "export.csv")
    assert raygen("init", "export.csv", "--teacher", "openai:m", "--base-url", server.url)[0] == 0
    job = load_job(tmp_path / "job.yaml")
    assert {"Title", "Colour", "Size"} <= set(job.data.attributes)
    assert "Body (HTML)" not in job.data.attributes

    server.script = lambda request: "The {title} is from {vendor}.".format(**facts(request))
    job = load_job(tmp_path / "job.yaml", ["data.attributes=[Title, Vendor]", "teacher.rows=20"])
    builder = ModelBuilder(job, Cluster())
    assert len(Split.read(builder.job.data.train, builder.job.data).examples) == 20


def describe(request):
    own = facts(request)
    text = f"{own['name']} is a {own['kind']}"
    text += f" made of {own['material']}." if "material" in own else "."
    text += f" It comes in {own['colour']}." if "colour" in own else ""
    is_careless = own["kind"] == "lamp" and "rejected" not in request["messages"][-1]["content"]
    return text + " It has a 5 year warranty." * is_careless


@pytest.mark.slow
def test_the_tutorial(server, tmp_path):
    columns = blocks("teacher.md", "csv")[0].splitlines()[0].split(",")
    rows = [{name: row[name] for name in columns} for row in catalogue(300, seed=0)]
    write_csv(rows, tmp_path / "products.csv")
    server.script = describe
    before, after = "".join(blocks("teacher.md", "sh")).split("http://localhost:8080/v1")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", before + server.url + after],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert 60 < len(server.requests) <= 180
    assert (tmp_path / "runs/job/teacher/texts.csv").exists()
    written = read_output(str(tmp_path / "texts")).to_pylist()
    assert [row["status"] for row in written] == ["ok"] * 300
    for row in written:
        assert all(row[name] in row["generated_text"] for name in columns[1:] if row[name])
        assert "warranty" not in row["generated_text"]
