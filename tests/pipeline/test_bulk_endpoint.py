"""Bulk runs with `openai:NAME`: no row is lost or doubled, and no reply is paid for twice."""

import json
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from raygen.config import GenerateResources
from raygen.pipeline import bulk
from raygen.tasks.records.catalogue import write_csv
from tests.fixtures.endpoint import DROP, Answer, completion, error, facts, faithful, products
from tests.fixtures.processes import serving, wait_until, wait_until_ended
from tests.fixtures.writer import read_output

KEY = "sk-0123456789abcdefghijklmnop"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def generate(raygen, server, tmp_path):
    def run(*options, rows=20, output="out"):
        write_csv(products(rows), tmp_path / "in.csv")
        return raygen("generate", "openai:m", "in.csv", output, "--base-url", server.url, *options)

    return run


def assert_all_written(folder, count):
    rows = read_output(str(folder)).to_pylist()
    assert [(row["row_index"], row["generated_text"], row["status"]) for row in rows] == [
        (at, f"The {row['name']} is {row['colour']}.", "ok")
        for at, row in enumerate(products(count))
    ]


def usage(folder):
    return json.loads((folder / "_summary.json").read_text())["usage"]


def cost(requests):
    return {
        "requests": requests,
        "prompt_tokens": 100 * requests,
        "completion_tokens": 10 * requests,
    }


def test_tokens_are_counted_and_reused_rows_cost_none(generate, server, tmp_path):
    status, _, err = generate()
    assert status == 0
    assert f"sent to {server.url}: name, colour" in err
    assert "20 requests, 2,000 prompt tokens and 200 completion tokens" in err
    assert usage(tmp_path / "out") == cost(20)
    assert generate("--reuse", "out", rows=25, output="new")[0] == 0
    assert_all_written(tmp_path / "new", 25)
    assert (usage(tmp_path / "new"), len(server.requests)) == (cost(5), 25)


def test_a_budget_stops_the_run_and_holds_for_the_runs_after_it(generate, server, tmp_path):
    options = "--max-new-tokens", 10, "--budget", 1500
    for _ in range(2):
        status, _, err = generate(*options)
        assert (status, "raise --budget" in err) == (1, True)
        assert 0 < len(server.requests) * 110 <= 1500
    assert not (tmp_path / "out/_SUCCESS").exists()
    assert generate(*options, "--budget", 9000, "--concurrency", 2)[0] == 0
    assert_all_written(tmp_path / "out", 20)
    assert (usage(tmp_path / "out"), len(server.requests)) == (cost(20), 20)


def test_errors_are_asked_again_and_both_runs_are_counted(generate, server, tmp_path):
    server.script = lambda request: "" if facts(request)["name"] == "Kettle K3" else None
    assert generate("--retries", 0)[0] == 3
    server.script = lambda request: None
    assert generate("--retries", 0, "--retry-errors")[0] == 0
    assert_all_written(tmp_path / "out", 20)
    assert usage(tmp_path / "out") == cost(21)


def test_a_wrong_key_leaves_the_old_output_and_is_not_shown(
    generate, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    generate()
    server.script = lambda request: error(401, f"Incorrect API key: {KEY}")
    status, out, err = generate("--overwrite", rows=30)
    assert (status, len(server.requests)) == (1, 21)
    assert "check OPENAI_API_KEY" in err
    assert_all_written(tmp_path / "out", 20)
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert KEY not in out + err + stored.decode("latin-1")


def test_a_dry_run_estimates_the_tokens_from_a_few_rows(generate, server, tmp_path):
    status, out, _ = generate("--dry-run", "--budget", 50_000, rows=1000)
    assert (status, len(server.requests)) == (0, 8)
    assert "about 1,000 requests, 100,000 prompt tokens and 10,000 completion tokens" in out
    assert "over --budget" in out
    assert not (tmp_path / "out").exists()


def test_a_row_that_keeps_its_own_text_is_not_sent(raygen, server, tmp_path):
    own = ["", "The Kettle K1 is blue.", ""]
    rows = [row | {"copy": text} for row, text in zip(products(3), own, strict=True)]
    write_csv(rows, tmp_path / "in.csv")
    options = "--base-url", server.url, "--keep-column", "copy", "--ban", "kettle k9"
    assert raygen("generate", "openai:m", "in.csv", "out", *options)[0] == 0
    assert_all_written(tmp_path / "out", 3)
    assert (set(server.asked()), usage(tmp_path / "out")) == ({"Kettle K0", "Kettle K2"}, cost(2))


def test_a_job_can_ask_a_server(raygen, server, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    write_csv([row | {"cost": "3"} for row in products(5)], folder / "in.csv")
    (folder / "examples.csv").write_text("name,colour,text\nMug,blue,The Mug is blue.\n")
    corpus = {"model": "openai:m", "input": "in.csv", "output": "out"}
    corpus["attributes"] = ["name", "colour"]
    corpus["decode"] = {"base_url": server.url, "examples": "examples.csv"}
    (folder / "job.yaml").write_text(json.dumps({"generate": corpus}))
    status, _, err = raygen("run", "shop/job.yaml")
    assert status == 0, err
    assert_all_written(folder / "out", 5)


def test_the_cluster_checks_under_one_limit_whatever_the_server_does(server, cluster, tmp_path):
    faults = [error(429, headers={"retry-after-ms": "5"}), error(503), DROP, Answer(200, b"{")]
    draw = random.Random(0)
    unfair = {row["name"]: draw.sample(faults, draw.randrange(3)) for row in products(300)}
    unfair["Kettle K200"].append(completion("The Kettle K200 is purple."))

    def script(request):
        left = unfair[facts(request)["name"]]
        return left.pop() if left else completion(faithful(request))

    server.script = script
    write_csv(products(300) * 2, tmp_path / "in.csv")
    spec = bulk.open_system("openai:m", decode={"base_url": server.url, "concurrency": 5})
    options = bulk.Options(resources=GenerateResources(max_workers=1))
    paths = str(tmp_path / "in.csv"), str(tmp_path / "out")
    summary = bulk.generate(spec, *paths, cluster=cluster, options=options)
    assert (summary.status["ok"], summary.usage) == (600, cost(301))
    assert read_output(paths[1])["generated_text"].to_pylist() == 2 * [
        f"The {row['name']} is {row['colour']}." for row in products(300)
    ]
    assert server.most_in_flight <= 5


@pytest.mark.slow
def test_after_a_kill_only_the_requests_in_flight_are_asked_again(server, tmp_path):
    released = threading.Event()
    places = iter(range(10**6))

    def stall_after_150(request):
        if next(places) >= 150:
            released.wait()

    server.script = stall_after_150
    write_csv(products(300), tmp_path / "in.csv")
    command = [sys.executable, "-m", "raygen", "generate", "openai:m", "in.csv", "out"]
    command += ["--base-url", server.url, "--concurrency", "8", "--workers", "1"]
    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}}
    with subprocess.Popen(command, **where) as driver:
        try:
            wait_until(lambda: len(server.requests) == 158 or driver.poll(), "the run to stall")
            started = psutil.Process(driver.pid).children(recursive=True)
        finally:
            driver.kill()
            released.set()
    wait_until_ended(started)
    subprocess.run(command, check=True, **where)
    assert_all_written(tmp_path / "out", 300)
    assert (len(server.requests), usage(tmp_path / "out")) == (308, cost(300))


@pytest.mark.slow
def test_a_real_server(raygen, tmp_path, monkeypatch):
    """The server decodes greedily, and the examples leave even this small model little to do."""
    from raygen.models.pretrained.checkpoint import Checkpoint

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    model = str(Checkpoint.find(SMOL).folder(weights=True))
    write_csv(products(3), tmp_path / "in.csv")
    (tmp_path / "examples.csv").write_text(
        "name,colour,text\nMug M1,white,The Mug M1 is white.\nPan P2,grey,The Pan P2 is grey.\n"
    )
    serve = ["env", "HF_HUB_OFFLINE=1", sys.executable, "-m", "transformers.cli.transformers"]
    with serving([*serve, "serve", model, "--device", "cpu", "--dtype", "float32"]) as address:

        def run(name, output, *options):
            command = "generate", f"openai:{name}", "in.csv", output, "--examples", "examples.csv"
            return raygen(
                *command, "--base-url", f"http://{address}/v1", "--max-failed", 1, *options
            )

        status, _, err = run(model, "out", "--max-new-tokens", 20, "--candidates", 2)
        assert status == 0, err
        assert run(model, "cut", "--max-new-tokens", 2, "--retries", 0)[0] == 0
        assert run("another-model", "wrong")[0] == 1
    rows = read_output(str(tmp_path / "out")).to_pylist()
    passed = [row for row in rows if row["status"] == "ok"]
    assert len(rows) == 3
    assert passed
    assert all(row[key] in row["generated_text"] for row in passed for key in ("name", "colour"))
    assert usage(tmp_path / "out")["requests"] >= 6  # this server gives one choice at a time
    assert "ok" not in read_output(str(tmp_path / "cut"))["status"].to_pylist()
