"""A job with several seeds."""

import json
import logging
from statistics import fmean, stdev

import pytest

from raygen.config import Job
from raygen.errors import Refused
from raygen.metrics import Interval
from raygen.metrics.seeds import over_seeds
from raygen.pipeline.job import build, run
from raygen.pipeline.show import show
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv

TINY = {"width": 16, "epochs": 3, "learning_rate": 0.02}


@pytest.fixture
def job(tmp_path):
    data = {
        "train": str(write_csv(catalogue(200, seed=1), tmp_path / "train.csv")),
        "dev": str(write_csv(catalogue(20, seed=2), tmp_path / "dev.csv")),
        "target": TARGET,
        "mend": False,
        "grounded": False,
    }
    job = {"data": data, "output": str(tmp_path / "run"), "speaker": TINY, "listener": TINY}
    search = {"systems": ["base", "reconstructor"], "tune": {"space": {"lambda": [0.2, 0.8]}}}
    return Job.parse(job | search | {"decode": {"beam_size": 3}, "seeds": [4, 5]})


def read(file):
    return json.loads(file.read_text())


def test_seeds_are_averaged_and_a_new_one_runs_alone(job, cluster, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    output = tmp_path / "run"
    run(job, cluster)
    assert "seed 5: speaker: training on 1 worker" in caplog.text
    steps = {file: file.stat().st_mtime_ns for file in output.glob("seeds/*/_steps/*/_FINISHED")}
    caplog.clear()
    result = run(job.updated({"seeds": [4, 5, 6]}), cluster)
    assert {line[:6] for line in caplog.messages if line.startswith("seed ")} == {"seed 6"}
    assert steps == {file: file.stat().st_mtime_ns for file in steps} != {}

    # With no test split the scores are the development set's, by which the model is chosen.
    bleu = {n: read(output / f"seeds/{n}/scores.json")["reconstructor"]["bleu"] for n in "456"}
    assert len(set(bleu.values())) == 3
    best = max(bleu, key=bleu.get)
    assert read(output / "model/systems.json") == read(output / f"seeds/{best}/model/systems.json")
    assert result.generated["base"].path == str(output / f"seeds/{best}/generated/base")
    assert read(output / "scores.json")["reconstructor"]["bleu"] == fmean(bleu.values())
    compared = read(output / "comparison.json")["reconstructor"]
    assert compared["spread"]["bleu"] == stdev(bleu.values())
    assert {seed: own["bleu"] for seed, own in compared["seeds"].items()} == bleu
    gains = [
        own["baseline"]["intervals"]["bleu"]["difference"] for own in compared["seeds"].values()
    ]
    assert compared["baseline"]["intervals"]["bleu"]["difference"] == fmean(gains)
    page = (output / "report.html").read_text()
    assert f"<td>seed 6</td><td>{bleu['6']:.2f}</td>" in page
    assert f"from seed {best}," in page
    assert "reconstructor: 20 rows" in "\n".join(show(str(output), 1, None))

    with pytest.raises(Refused, match="none of these seeds made"):
        build(job.updated({"seeds": [7]}), cluster, tune=False)


def test_an_error_in_a_seed_s_task_keeps_its_message(job, cluster):
    with pytest.raises(Refused, match=r"^seed [45]: .*'absent'"):
        build(job.updated({"data": job.data.updated({"target": "absent"})}), cluster, tune=False)


def test_the_interval_has_the_error_of_both_seeds_and_rows():
    # t has 4.303 as its 97.5th percentile at 2 degrees of freedom.
    exact_rows = over_seeds([Interval(gain, gain, gain) for gain in (1, 2, 3)])
    assert exact_rows.difference == 2
    assert exact_rows.high - 2 == pytest.approx(4.303 / 3**0.5, rel=0.02)
    same_seeds = over_seeds([Interval(2, 1, 3)] * 3)
    assert (same_seeds.low, same_seeds.high) == pytest.approx((1, 3), abs=0.02)
    both = over_seeds([Interval(gain, gain - 1, gain + 1) for gain in (1, 2, 3)])
    assert both.high > max(exact_rows.high, same_seeds.high)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "not both"),
        ({"seeds": [1, 1]}, "twice"),
        ({"seeds": []}, "at least 1"),
        ({"data": {"train": "train.csv", "target": "text"}}, "needs data.dev"),
        ({"teacher": {"model": "hf:NAME", "examples": "examples.csv"}}, "pay the teacher"),
    ],
)
def test_seeds_that_cannot_work_are_refused(job, changes, message):
    with pytest.raises(Refused, match=message):
        job.updated(changes)
