from dataclasses import replace
from pathlib import Path

import pytest

from raygen.checkers.entailment import ENGLISH, Entailment
from raygen.tasks.summary.plan import plan
from raygen.tasks.systems import open_system
from tests.fixtures.model import train_in_process
from tests.fixtures.reports import reports_job

TRUE = "Officials confirmed that Zzyx won the race this week."
# The model has only seen "confirmed", and shortens this in the same way.
DENIED = "Officials denied that Qwrt sold the mill this week."


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    job = reports_job(tmp_path_factory.mktemp("checked"), systems=["default", "base", "lead3"])
    return job.updated({"data": job.data.updated({"grounded": True})})


@pytest.fixture(scope="module")
def model(job):
    return train_in_process(job)


def write(model, document, **options):
    writer = open_system(model, **options).load()
    request = writer.parse({"document": document})
    return writer, request, writer.render(request, *writer.decode([request.key]))


def test_an_unsupported_rewrite_is_a_span_of_an_unfaithful_row(model):
    *_, outcome = write(model, f"{TRUE} {DENIED}", system="base", decode={"sentences": 2})
    [span] = outcome.extra["unsupported"]
    assert outcome.status == "unfaithful"
    assert outcome.generated_text[span["start"] : span["end"]] == span["text"]
    assert span["text"].endswith("sold the mill.")


def test_the_default_puts_the_source_in_place_of_an_unsupported_rewrite(model):
    *_, outcome = write(model, f"{TRUE} {DENIED}", decode={"sentences": 2})
    assert set(outcome.generated_text.splitlines()) == {"Zzyx won the race.", DENIED}
    assert (outcome.status, outcome.extra["unsupported"]) == ("ok", [])


def test_a_copied_sentence_costs_no_model_call(model, monkeypatch):
    monkeypatch.setattr(Entailment, "judge", lambda _, pairs: [pytest.fail(p[1]) for p in pairs])
    writer, request, outcome = write(model, DENIED, system="lead3")
    assert outcome.extra["unsupported"] == []
    assert writer.recheck([request], [outcome]) == [outcome]


def test_a_text_of_an_older_release_gets_its_verdict(model):
    writer, request, outcome = write(model, TRUE)
    [checked] = writer.recheck([request], [replace(outcome, generated_text="Zzyx lost the race.")])
    assert checked.status == "unfaithful"
    assert checked.extra["unsupported"] == [{"start": 0, "end": 19, "text": "Zzyx lost the race."}]


def test_the_checker_is_pinned_in_the_model(model):
    assert ENGLISH.revision in (Path(model) / "systems.json").read_text()


def test_without_grounding_the_run_says_so_and_gives_no_verdict(reports_model, tmp_path, caplog):
    plan(reports_job(tmp_path))
    assert "are not checked" in caplog.text
    *_, outcome = write(reports_model, DENIED)
    assert (outcome.status, outcome.extra["unsupported"]) == ("ok", None)
