"""The steps of distillation: records, the system's texts for them, the student, and its trial."""

from dataclasses import replace
from functools import partial

from raygen.config import Job
from raygen.decoding.options import Need
from raygen.methods import METHODS
from raygen.tasks.planning import Planner
from raygen.tasks.records.distillation.teaching import (
    TunedSystem,
    objective,
    text_writer,
    write_records,
)
from raygen.tasks.records.distillation.trial import trial_runner, write_development
from raygen.tasks.steps import Compute, Distillation, JobPlan, Map

_WIDTH = 128


def with_student(job: Job, planner: Planner, plan: JobPlan) -> JobPlan:
    """Only the default system gets one: the others are there to be compared as they are."""
    system = plan.systems.get("default")
    if system is None or not system.decode.suits_a_student:
        return plan
    # A student sees no distractor, and a second speaker could not score its tokens.
    if METHODS[system.method].needs & {Need.CONTRAST, Need.SECOND_SPEAKER}:
        return plan
    corpus, search = plan.codec, plan.searches.get("default")
    tuned = TunedSystem(system, corpus.name, search.name if search else None)
    needs = (corpus, *(plan.parts[name] for name in system.parts.values()), *filter(None, [search]))

    records = Compute(
        name="student-records", needs=(corpus,), run=partial(write_records, corpus.name, job.seed)
    )
    texts = Map(
        name="student-texts",
        needs=(records, *needs),
        recipe=[system.method, system.decode.for_fingerprint()],
        mapper=partial(text_writer, tuned),
        runs_models=True,
    )
    build = partial(objective, corpus.name, texts.name)
    width = job.student.width or min(job.speaker.width or _WIDTH, _WIDTH)
    student = planner.step("student", build, [corpus, texts], "student", {"width": width})
    development = Compute(
        name="student-development", needs=(corpus,), run=partial(write_development, corpus.name)
    )
    trial = Map(
        name="student-trial",
        needs=(development, student, *needs),
        mapper=partial(trial_runner, tuned, student.name),
        runs_models=True,
    )
    return replace(plan, distillation=Distillation("default", student, trial))
