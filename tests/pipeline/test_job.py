"""Whole jobs on the shared Ray."""

import json

import pyarrow.dataset
import pytest

from raygen.cli.tables import print_audit
from raygen.cluster.connection.session import Cluster
from raygen.config import Job
from raygen.errors import Refused
from raygen.pipeline.audit import audit
from raygen.pipeline.job import run
from raygen.pipeline.model import ModelBuilder
from raygen.storage import lease
from raygen.storage.location import Location
from raygen.storage.model_folder import ModelFolder
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from raygen.tasks.records.table.notation import Record, format_record
from raygen.tasks.records.training.plan import plan
from raygen.tasks.systems import open_system
from tests.fixtures.model import train_in_process
from tests.fixtures.news import news_job
from tests.fixtures.reports import reports_job
from tests.tasks.test_writer import ROWS, write

TINY = {"width": 16, "epochs": 2, "learning_rate": 0.02}


@pytest.fixture
def job(tmp_path):
    data = {
        "train": str(write_csv(catalogue(200, seed=1), tmp_path / "train.csv")),
        "test": str(write_csv(catalogue(20, seed=2, texts=3), tmp_path / "test.csv")),
        "target": TARGET,
        "mend": False,
        "grounded": False,
    }
    return Job.parse(
        {"data": data, "output": str(tmp_path / "run"), "speaker": TINY, "listener": TINY}
    )


def modified(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


def test_a_job_runs_once_from_tables_to_scores(job, cluster, tmp_path):
    corpus = {"input": job.data.test, "output": str(tmp_path / "corpus"), "max_failed": 1}
    job = job.updated(
        {
            "systems": ["base", "reconstructor"],
            "tune": {"space": {"lambda": [0.25, 0.75], "beam_size": [2, 3]}},
            "generate": corpus,
        }
    )
    result, output = run(job, cluster), tmp_path / "run"

    systems = ModelFolder.open(result.model).manifest.systems
    tuned = systems["reconstructor"].decode
    assert tuned.model_dump()["lambda"] in (0.25, 0.75)
    assert systems["base"].decode.beam_size == tuned.beam_size in (2, 3)
    scores = json.loads((output / "scores.json").read_text())
    assert list(scores) == ["base", "reconstructor"]
    assert 0 < scores["base"]["bleu"] < 100
    assert "bleu" in json.loads((output / "run.json").read_text())["signatures"]
    assert pyarrow.dataset.dataset(output / "generated" / "base").count_rows() == 20
    assert pyarrow.dataset.dataset(tmp_path / "corpus").count_rows() == 60

    def results():
        return {
            f: t for f, t in modified(tmp_path).items() if f.name.startswith(("part-", "weights"))
        }

    before = results()
    run(job, cluster)
    assert results() == before


def fingerprints(job):
    planned = plan(job)
    return {s.name: s.fingerprint for s in (*planned.parts.values(), *planned.searches.values())}


@pytest.mark.parametrize(
    ("changes", "redone"),
    [
        ({"resources": {"train": {"workers": 2}}, "output": "elsewhere"}, set()),
        ({"decode": {"beam_size": 3}}, {"tune-default"}),
        ({"speaker": {"width": 17}}, {"speaker", "tune-default"}),
        ({"listener": {"width": 17}}, {"listener", "speaker", "tune-default"}),
        ({"seed": 2}, {"listener", "speaker", "tune-default"}),
    ],
)
def test_a_change_redoes_its_step_and_those_after_it(job, changes, redone):
    job = job.updated({"data": job.data.updated({"mend": True})})
    before, after = fingerprints(job), fingerprints(job.updated(changes))
    assert {name for name in before if before[name] != after[name]} == redone


def test_fingerprints_depend_on_the_content_of_the_data_and_not_on_its_path(job, tmp_path):
    before = fingerprints(job)
    moved = write_csv(catalogue(200, seed=1), tmp_path / "moved.csv")
    assert fingerprints(job.updated({"data": job.data.updated({"train": str(moved)})})) == before
    write_csv(catalogue(201, seed=1), tmp_path / "train.csv")
    assert not set(fingerprints(job).values()) & set(before.values())


def test_a_model_is_replaced_only_with_overwrite_and_then_whole(job):
    model = train_in_process(job.updated({"systems": ["ensemble", "tgen"]}))
    for system in ("ensemble", "tgen"):
        assert all(outcome.generated_text for outcome in write(model, ROWS[:3], system=system))
    changed, before = job.updated({"speaker": TINY | {"width": 8}}), open_system(model).identity()
    with pytest.raises(Refused, match=r"differs in: speaker.*--overwrite"):
        ModelBuilder(changed, cluster=None)
    assert open_system(model).identity() == before

    train_in_process(changed)
    parts = (Location.of(model) / "parts").children()
    assert {part.name: len(part.children()) for part in parts} == {"listener": 1, "speaker": 1}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"systems": ["reconstructer"]}, "did you mean 'reconstructor'"),
        ({"tune": {"objective": "blue"}}, "did you mean 'bleu'"),
        ({"decode": {"distractor": "random"}}, "unknown distractor"),
        ({"generate": {"input": "nowhere.csv", "output": "out"}}, "nowhere.csv"),
    ],
)
def test_mistakes_are_refused_before_any_work(job, changes, message):
    with pytest.raises(Refused, match=message):
        run(job.updated(changes), cluster=None)
    assert not Location.of(job.output).exists()


def test_tuning_for_a_metric_that_cannot_run_is_refused(job, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    assert plan(job).searches
    with pytest.raises(Refused, match=r"cannot tune.*meteor needs"):
        plan(job.updated({"tune": {"objective": ["bleu", "meteor"]}}))


def test_the_audit_measures_what_texts_omit(tiny_job, tiny_model, capsys):
    audited = audit(tiny_job, cluster=None)
    findings = audited.findings
    assert findings["name"].faults.total() == 0
    for name in ("colour", "price", "outdoor"):
        found = findings[name]
        assert found.faults["missing"] / found.rows_with == pytest.approx(0.25, abs=0.06)
        assert found.faults["wrong"] + found.faults["added"] <= 3
        assert found.caught["changed"] == found.altered["changed"] > 10
        # A fact dropped from the record cannot show in a text that had left it out.
        assert 0.5 < found.caught["dropped"] / found.altered["dropped"] < 0.95
    print_audit(audited)
    assert "price omitted:\n  name[" in capsys.readouterr().out


def test_training_keeps_other_files_in_the_model_folder(job):
    parts = Location.of(job.output) / "model" / "parts"
    own = [parts / "NOTES.txt", parts / "speaker" / "backup.safetensors"]
    for file in own:
        file.write_bytes(b"mine")
    train_in_process(job)
    assert [file.read_bytes() for file in own] == [b"mine"] * 2


def test_the_resources_of_later_stages_are_checked_before_any_work(job, cluster):
    with pytest.raises(Refused, match="not 9999"):
        run(job.updated({"resources": {"generate": {"min_workers": 9999}}}), cluster)
    assert not Location.of(job.output).exists()


def test_an_output_folder_in_use_by_another_run_is_refused(job):
    output = Location.of(job.output)
    with lease.hold(output / "_steps" / "_leases", output), pytest.raises(Refused, match="in use"):
        train_in_process(job)


def test_a_job_can_reuse_an_earlier_corpus(tiny_model, job, tmp_path):
    def write_corpus(name, **more):
        corpus = {"model": tiny_model, "input": job.data.test, "output": str(tmp_path / name)}
        return run(Job.parse({"generate": corpus | more}), Cluster()).corpus

    assert write_corpus("monday", limit=3).rows == 3
    assert write_corpus("tuesday", limit=6, reuse=str(tmp_path / "monday")).reused == 3


@pytest.mark.parametrize("kind", ["columns", "notation", "entities", "summary"])
def test_with_one_table_the_held_out_rows_are_scored(job, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("PATH", "")  # no Java, which is slow to start
    rows = [row | {"input_price": row["price"]} for row in catalogue(200, seed=1)]
    if kind == "notation":
        facts = [
            Record({k: v for k, v in row.items() if v and k != TARGET}, "tell") for row in rows
        ]
        rows = [
            {"mr": format_record(f), TARGET: r[TARGET]} for f, r in zip(facts, rows, strict=True)
        ]
    data = {"train": str(write_csv(rows, tmp_path / "one.csv")), "target": TARGET, "mend": False}
    job = job.updated({"data": data, "systems": ["base", "distractor"], "tune": {"space": {}}})
    if kind == "entities":
        job = news_job(tmp_path, speaker=TINY, systems=["injtype", "base"])
    elif kind == "summary":
        job = reports_job(tmp_path, extractor=TINY, systems=["lead3", "inputs"])
    train_in_process(job)
    result = run(job, Cluster())
    counts = [each.counts for each in result.evaluations.values()]
    assert all(20 <= each["inputs"] <= 40 and not each["error"] for each in counts)
    assert [each.baseline is None for each in result.evaluations.values()].count(False) == 1
    page = result.report.read_bytes().decode()
    assert "A sample of rows" in page
    assert ("lacks one attribute" in page) == (job.task == "records")
