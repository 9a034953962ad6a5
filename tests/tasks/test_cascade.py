"""A distilled student writes first, and the full system writes the rows that it fails on."""

import json
import random
import shutil
from pathlib import Path

import pytest

from raygen.config import Job
from raygen.decoding.texts import Verdict
from raygen.errors import Refused
from raygen.models.shape import ABSENT
from raygen.pipeline import bulk
from raygen.storage.location import Location
from raygen.storage.model_folder import ModelFolder
from raygen.tasks.distillation import StudentTrial
from raygen.tasks.records.catalogue import catalogue, write_csv
from raygen.tasks.records.distillation.inputs import choose_records
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import Attribute, Schema
from raygen.tasks.records.training.plan import plan
from raygen.tasks.systems import open_system
from raygen.tasks.writer import FULL_SYSTEM, STUDENT
from tests.fixtures.model import train_in_process
from tests.fixtures.writer import read_rows

ROWS = catalogue(60, seed=77)


def distilled(tiny_job, tiny_model, folder, **student):
    """The tiny job's default system, untuned, with its trained parts reused."""
    shutil.copytree(Path(tiny_model).parent / "_steps", folder / "_steps")
    changes = {"systems": ["default"], "tune": {"space": {}}, "student": student}
    return train_in_process(tiny_job.updated(changes | {"output": str(folder)}), tune=True)


@pytest.fixture(scope="module")
def model(tiny_job, tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distilled")
    return distilled(tiny_job, tiny_model, folder, width=48, epochs=20, learning_rate=0.01)


def outcomes(model, **settings):
    writer = open_system(model, **settings).load()
    requests = list(map(writer.parse, ROWS))
    drafts = writer.decode([each.key for each in requests])
    return list(map(writer.render, requests, drafts))


def test_the_student_writes_most_new_rows_as_the_full_system_would(model):
    cascade, full = outcomes(model), outcomes(model, decode={"student": False})
    assert {each.written_by for each in full} == {None}
    assert sum(each.written_by == STUDENT for each in cascade) >= 0.8 * len(ROWS)
    assert [each.status for each in cascade] == [each.status for each in full]
    for row, each in zip(ROWS, cascade, strict=True):
        assert all(row[name] in each.generated_text for name in ("name", "kind", "colour"))
    manifest = ModelFolder.open(Location.of(model)).manifest
    assert manifest.format_version == 4
    assert set(manifest.parts["student"].config["words"]) <= set(manifest.codec["words"])


def test_a_text_that_fails_a_check_is_written_by_the_full_system(model):
    class RejectsSomeOfTheStudents:
        def check(self, task, candidates):
            bad = (c.by_student and "outdoor" in dict(task.facts(c.source)) for c in candidates)
            return [Verdict(["rejected"] * is_bad) for is_bad in bad]

    cascade = outcomes(model, checkers=[RejectsSomeOfTheStudents()])
    full = outcomes(model, decode={"student": False})
    for row, each, alone in zip(ROWS, cascade, full, strict=True):
        if row["outdoor"]:
            assert (each.written_by, each.generated_text) == (FULL_SYSTEM, alone.generated_text)
    assert {each.written_by for each in cascade} == {STUDENT, FULL_SYSTEM}


def test_the_summary_counts_the_rows_of_each(raygen, model, tmp_path):
    write_csv(ROWS, tmp_path / "rows.csv")
    status, out, _ = raygen("generate", model, "rows.csv", "texts")
    written_by = json.loads((tmp_path / "texts/_summary.json").read_text())["written_by"]
    student = sum(each.written_by == STUDENT for each in outcomes(model))
    assert (status, written_by[STUDENT], sum(written_by.values())) == (0, student, len(ROWS))
    assert f"the student wrote {student} and the full system {len(ROWS) - student}" in out
    assert "written_by" not in read_rows(tmp_path / "texts")[0]
    assert raygen("generate", model, "rows.csv", "full", "--no-student")[0] == 0
    assert json.loads((tmp_path / "full/_summary.json").read_text())["written_by"] == {}


@pytest.mark.parametrize(
    ("settings", "uses_student"),
    [
        ({"decode": {"beam_size": 4}}, True),  # the system's own
        ({"decode": {"beam_size": 5}}, False),
        ({"decode": {"n_best": 2}}, False),
        ({"decode": {"verify": False}}, False),
        ({"decode": {"ban": ["luxury"]}}, False),
        ({"method": "reconstructor"}, False),
    ],
)
def test_any_other_setting_asks_for_the_full_system(model, settings, uses_student):
    assert bool(open_system(model, **settings).load().student) == uses_student


def test_asking_for_a_student_that_cannot_write_is_refused(model, tiny_model):
    with pytest.raises(Refused, match="not with beam_size"):
        bulk.open_system(model, decode={"student": True, "beam_size": 5})
    with pytest.raises(Refused, match="has no student"):
        bulk.open_system(tiny_model, decode={"student": True})


def test_the_student_keeps_to_its_system_s_limit_on_repeats(model, tmp_path):
    file = shutil.copytree(model, tmp_path / "model") / "systems.json"
    manifest = json.loads(file.read_text())
    manifest["systems"]["default"]["decode"]["no_repeat"] = 1
    file.write_text(json.dumps(manifest))

    def repeats(folder):
        writer = open_system(folder).load()
        drafts = writer.decode([writer.parse(row).key for row in ROWS])
        segments = (segment for texts in drafts for segment in texts[0].segments)
        return [each.words.count(" is") > 1 for each in segments if each.by_student]

    assert any(repeats(model))
    assert set(repeats(str(file.parent))) == {False}


def test_a_poor_student_is_not_kept(tiny_job, tiny_model, tmp_path):
    model = distilled(tiny_job, tiny_model, tmp_path, width=2, epochs=1)
    manifest = ModelFolder.open(Location.of(model)).manifest
    assert (manifest.format_version, "student" in manifest.parts) == (2, False)


@pytest.mark.parametrize(
    ("changes", "passed"),
    [
        ({}, True),
        ({"bleu_change": -0.6}, False),
        ({"ok_change": -1}, False),
        ({"share": 0.1}, False),
    ],
)
def test_a_student_must_hold_quality_and_save_work(changes, passed):
    assert StudentTrial(**{"share": 0.9, "bleu_change": -0.4} | changes).passed == passed


@pytest.mark.parametrize("decode", [{"student": False}, {"verify": False}, {"variety": 3}])
def test_a_job_that_could_not_use_a_student_trains_none(tiny_job, decode):
    assert plan(tiny_job).distillation
    assert plan(Job.parse(tiny_job.given() | {"decode": decode})).distillation is None


def test_mixtures_are_wider_than_the_training_records_and_keep_to_their_act():
    values = {ACT: ["ask", "tell"]} | {name: list("pqrs") for name in "abcd"}
    table = Schema([Attribute(name=n, copied=False, worded=own) for n, own in values.items()])
    training = [
        table.encode({ACT: act, name: value})[0]
        for act, names in (("ask", "a"), ("tell", "bcd"))
        for name in names
        for value in "pqrs"
    ]
    records = choose_records(table, training * 3, random.Random(0))
    assert set(training) < set(records)
    assert len(set(records)) == len(records)
    assert max(len(table.stated(facts)) for facts in records) == 3
    told = [facts for facts in records if facts[0] == training[-1][0]]
    assert {facts[1] for facts in told} == {ABSENT}
