import logging
import signal

import pytest
from pyarrow import parquet

from raygen.cluster.steps import Executor
from raygen.config import Resources
from raygen.errors import Failed
from raygen.storage.location import Location
from tests.fixtures.steps import Build, drive, driver, result, search_step, train_step


@pytest.fixture
def run(cluster, tmp_path, caplog):
    caplog.set_level(logging.INFO, "raygen")

    def run(step, workers=1):
        resources = Resources.parse({"tune": {"workers": workers}, "train": {"workers": 1}})
        return Executor(Location.of(tmp_path), cluster, resources).run(step)

    return run


def trials(folder):
    return parquet.read_table((folder / "trials.parquet").path).to_pylist()


@pytest.mark.usefixtures("workers_are_seen")
def test_a_grid_decodes_once_for_all_lambdas_and_survives_a_failed_trial(run, trace, caplog, capfd):
    space = {"lambda": [0, 0.4, 0.8, 1], "beam_size": [1, 2, 5, 7]}
    folder = run(search_step(trace, faults={2: "raise"}, space=space, floors={"coverage": 97}))

    assert (folder / "winner.json").read_json() == {"beam_size": 5, "lambda": 0.8}
    assert [event["beam_size"] for event in trace.of("decode")] == [1, 5, 7]
    assert len(trace.of("scorer")) == len(trace.of("close")) == 2  # once more after the failure
    *scored, failed = trials(folder)
    assert len(scored) == 12
    assert (scored[0]["bleu"], scored[0]["coverage"]) == (66, 98)
    assert (failed["beam_size"], failed["status"]) == (2, "failed")
    assert "tune: trial 1 (beam_size 2) failed: ValueError: out of [bold]luck" in caplog.messages
    table = "beam_size lambda bleu coverage work rows_per_second 5 0.8 66.000 98.000 100 20"
    assert table in " ".join(caplog.text.split())
    assert "floors" not in caplog.text
    assert capfd.readouterr() == ("", "")


def test_the_cheapest_setting_within_the_noise_wins(run, trace, caplog):
    folder = run(search_step(trace, noise=1.5, space={"lambda": [0, 0.4], "beam_size": [5, 2]}))

    assert (folder / "winner.json").read_json() == {"beam_size": 2, "lambda": 0.4}
    assert [(row["bleu"], row["rows_per_second"], row["tied"]) for row in trials(folder)] == [
        (67, 50, True),
        (70, 20, True),
        (66, 20, False),
        (63, 50, False),
    ]
    assert "tune: the winner ties with the best score, at 40% of its work" in caplog.messages


def test_optuna_on_two_workers_keeps_to_its_budget_and_warns_of_unmet_floors(run, trace, caplog):
    space = {"lambda": {"low": 0, "high": 0.5}, "alpha": {"low": 0.01, "high": 10, "log": True}}
    folder = run(search_step(trace, space=space, trials=14, floors={"coverage": 99}), workers=2)

    assert len({event["alpha"] for event in trace.of("decode")}) == len(trace.of("decode")) == 14
    assert len(trace.of("scorer")) == len(trace.of("close")) <= 2
    assert len(trials(folder)) == 14 * 11
    assert (folder / "winner.json").read_json()["lambda"] == 0.5
    assert "no trial met the floors (coverage 99)" in caplog.text
    assert "wins (coverage 95)" in caplog.text


def test_a_search_fails_if_all_its_trials_do_and_tries_them_again_later(run, trace):
    space = {"beam_size": [1, 2]}
    with pytest.raises(Failed, match=r"every trial failed.*out of \[bold]luck"):
        run(search_step(trace, faults={1: "raise", 2: "raise"}, space=space))
    assert (run(search_step(trace, space=space)) / "winner.json").read_json() == {"beam_size": 2}


def test_a_lost_worker_is_replaced_and_a_trial_that_always_crashes_is_given_up(run, trace):
    step = search_step(trace, faults={5: "die", 6: "always die"}, space={"beam_size": [5, 6, 7]})
    assert [(row["beam_size"], row["detail"]) for row in trials(run(step))] == [
        (5, None),
        (7, None),
        (6, "its worker died 3 times"),
    ]


def test_asha_stops_poor_trials_and_the_winner_is_trained(run, trace):
    space = {"learning_rate": [0.02, 1e-6, 1e30, 1e-7]}
    folder = run(train_step(Build(trace), space=space, trials=4, epochs=136))

    assert [(row["learning_rate"], row["status"], row["detail"]) for row in trials(folder)] == [
        (0.02, "ok", None),
        (1e-6, "stopped", "after 25% of its steps"),
        (1e-7, "stopped", "after 25% of its steps"),
        (1e30, "failed", "the loss is no longer finite: lower the learning rate"),
    ]
    assert [event["settings"]["learning_rate"] for event in trace.of("build")][4:] == [0.02]
    lowest = min(check["validation_loss"] for check in (folder / "history.json").read_json())
    assert lowest == trials(folder)[0]["validation_loss"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_search_repeats_no_finished_trial_on_one_cpu(tmp_path, trace, stop):
    folder = Location.of(tmp_path)
    step = search_step(trace, faults={5: "stall"}, space={"beam_size": [1, 2, 5, 7]})
    with driver(step, folder, cpus=1) as process:
        trace.wait_for("fault")
        process.send_signal(stop)
        assert process.wait(timeout=120) in (-signal.SIGKILL, 130)
    assert result(step, folder) is None

    said = drive(step, folder, cpus=1)
    assert said.startswith("tune: searching 4 trials on 1 worker; 2 finished earlier\n")
    assert [event["beam_size"] for event in trace.of("decode")] == [1, 2, 5, 7]
    assert [row["beam_size"] for row in trials(result(step, folder))] == [5, 7, 2, 1]


def test_a_search_that_loses_its_node_while_others_hold_the_rest_gives_up(nodes, tmp_path, trace):
    node = nodes.add()
    step = search_step(trace, faults={5: "stall"}, space={"beam_size": [1, 5]})
    options = {"address": nodes.address, "wait_timeout": 25, "env": nodes.env}
    with driver(step, Location.of(tmp_path), **options) as process:
        trace.wait_for("fault")
        with nodes.add_busy():
            nodes.remove(node)
            _, said = process.communicate(timeout=400)
    assert process.returncode == 1
    assert "waiting up to 25 s for 1 worker" in said
    assert said.splitlines()[-1].startswith("error: gave up after 25 s of waiting for 1 worker")
