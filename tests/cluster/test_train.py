import logging
import os
import signal
from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load, save

from raygen.cluster.steps import Executor
from raygen.config import Resources
from raygen.errors import Failed
from raygen.storage.location import Location
from raygen.training import Schedule, Trainer
from tests.fixtures.steps import (
    Build,
    Net,
    Regression,
    drive,
    driver,
    result,
    search_step,
    train_step,
)


@pytest.fixture
def run(cluster, tmp_path, caplog):
    caplog.set_level(logging.INFO, "raygen")

    def run(step, workers, folder="steps"):
        if cluster.reservation(None, 0).workers < workers:
            pytest.skip(f"needs {workers} CPUs")
        resources = Resources.parse({"train": {"workers": workers, "gpus": 0}})
        return Executor(Location.of(tmp_path / folder), cluster, resources).run(step)

    return run


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def without_ray(step):
    """The weights from training in this process, without interruption."""
    settings = step.settings
    torch.manual_seed(step.seed)
    objective = Regression(Net(settings.width, settings.dropout))
    schedule = Schedule(settings.epochs, settings.batch_size, settings.learning_rate)
    trainer = Trainer(objective, schedule, seed=step.seed, device=torch.device("cpu"))
    return [deepcopy(trainer.model.state_dict()) for _ in trainer.run() if trainer.is_best][-1]


@pytest.mark.usefixtures("workers_are_seen")
def test_two_workers_train_the_model_that_one_process_would(run, trace, caplog, capfd):
    handler = signal.getsignal(signal.SIGINT)
    step = train_step(Build(trace), learning_rate=0.002)
    folder = run(step, workers=2)

    torch.testing.assert_close(load(weights(folder)), without_ray(step), rtol=0, atol=1e-4)
    assert [(event["workers"], event["threads"]) for event in trace.of("build")] == [(2, 1)] * 2
    addresses = {ip for event in trace.of("build") for ip in event["listening"]}
    assert {ip.removeprefix("::ffff:") for ip in addresses} == {"127.0.0.1"}
    files = {file.name for file in folder.children()}
    assert files == {"_FINISHED", "history.json", "part.json", "weights.safetensors"}
    assert (folder / "part.json").read_json()["config"]["values"] == {"width": 8, "dropout": 0}
    history = (folder / "history.json").read_json()
    assert [check["step"] for check in history] == [102, 204, 300]
    assert caplog.messages[0] == "net: training on 2 workers"
    assert caplog.messages[-1].endswith(f"validation loss {history[-1]['validation_loss']:.4g}")
    assert capfd.readouterr() == ("", "")
    assert signal.getsignal(signal.SIGINT) == handler


def test_independent_parts_train_side_by_side_and_share_the_workers(cluster, trace, tmp_path):
    def build(needs, settings):
        built = Build(trace)(needs, settings)
        trace.wait_for("build", count=2)  # the first part cannot end before the second starts
        return built

    if cluster.reservation(None, 0).workers < 2:
        pytest.skip("needs 2 CPUs")
    parts = [replace(train_step(build, dropout=0.3), name=f"net-{n}", seed=n) for n in (1, 2)]
    resources = Resources.parse({"train": {"workers": 2, "gpus": 0}})
    executor = Executor(Location.of(tmp_path), cluster, resources)
    executor.train(parts)

    assert [event["workers"] for event in trace.of("build")] == [None, None]  # no process group
    for part in parts:
        assert weights(executor.finished(part)) == save(without_ray(part))


def test_a_killed_worker_changes_no_weight(run, trace, caplog):
    unbroken = run(train_step(Build(trace), dropout=0.3), workers=2, folder="unbroken")
    broken = run(train_step(Build(trace, "die", at_call=100), dropout=0.3), workers=2)

    assert "net: a worker was lost" in caplog.messages
    assert "net: resuming from step 102 on 2 workers" in caplog.messages
    assert weights(broken) == weights(unbroken)
    assert (broken / "history.json").read_json() == (unbroken / "history.json").read_json()


def test_a_worker_that_always_dies_ends_the_run(run, trace):
    with pytest.raises(Failed, match="net: a worker was lost 3 times in a row"):
        run(train_step(Build(trace, "always die")), workers=1)


def test_an_exception_on_one_worker_is_reported_and_not_retried(run, trace):
    def build(needs, settings):
        built = Build(trace)(needs, settings)
        if torch.distributed.get_rank() == 1:
            trace.add("error")
            raise KeyError("x")
        return built

    with pytest.raises(Failed, match=r"^net: KeyError: 'x'$"):
        run(train_step(build), workers=2)
    assert len(trace.of("error")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_driver_changes_no_weight_on_one_cpu(tmp_path, trace, stop):
    folder, home = Location.of(tmp_path), tmp_path / "home"
    home.mkdir()
    options = {"cpus": 1, "env": os.environ | {"HOME": str(home)}}
    step = train_step(Build(trace, "stall", at_call=250), dropout=0.3)
    with driver(step, folder, **options) as process:
        trace.wait_for("fault")
        process.send_signal(stop)
        assert process.wait(timeout=120) in (-signal.SIGKILL, 130)
    assert result(step, folder) is None

    said = drive(step, folder, **options).splitlines()
    assert said[0] == "net: resuming from step 204 on 1 worker"
    assert all(line.startswith("net: ") for line in said)
    assert weights(result(step, folder)) == save(without_ray(step))
    assert not (home / "ray_results").exists()


def test_placement_on_declared_gpus_across_nodes_with_results_on_s3(nodes, s3, trace):
    nodes.add(cpus=2)
    nodes.add(cpus=2, gpus=1)
    nodes.add(cpus=1, gpus=1)
    net = train_step(Build(trace), epochs=10)
    step = search_step(trace, needs=(net,), space={"beam_size": [1, 5]})
    resources = {"train": {"workers": 3, "gpus": 0.5}, "tune": {"workers": 1, "gpus": 1}}
    said = drive(step, s3, resources=resources, address=nodes.address, env=nodes.env)

    builds = trace.of("build")
    assert [len(event["gpus"]) for event in builds + trace.of("scorer")] == [1, 1, 1, 1]
    places = [event["node"] for event in builds]
    assert sorted(map(places.count, set(places))) == [1, 2]
    assert "net: training on 3 workers (0.5 GPU each)" in said
    assert ("torch finds no GPU" in said) != torch.cuda.is_available()
    torch.testing.assert_close(load(weights(result(net, s3))), without_ray(net), rtol=0, atol=1e-4)
    assert (result(step, s3) / "winner.json").read_json() == {"beam_size": 5}
