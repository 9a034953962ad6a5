"""The tasks, by the name that a job file and a model folder give them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from raygen.config import Job, System
from raygen.tasks.entities import codec as entities_codec
from raygen.tasks.entities import plan as entities_plan
from raygen.tasks.entities.writer import EntityWriter
from raygen.tasks.parts import Parts
from raygen.tasks.planning import Settings
from raygen.tasks.records import codec as records_codec
from raygen.tasks.records import plan as records_plan
from raygen.tasks.records.checker import RecordChecker
from raygen.tasks.records.presets import SETTINGS
from raygen.tasks.records.writer import RecordWriter
from raygen.tasks.steps import Plan
from raygen.tasks.summary import codec as summary_codec
from raygen.tasks.summary import plan as summary_plan
from raygen.tasks.summary.writer import SummaryWriter
from raygen.tasks.writer import Writer


@dataclass(frozen=True)
class Task:
    plan: Callable[[Job], Plan]
    settings: Settings
    codec: type[BaseModel]
    writer: Callable[[Any, System, Parts], Writer]
    protocol: str  # by which its systems are compared
    checker: Callable[[Any, str, Parts], Writer] | None = None  # of the texts in a column


TASKS = {
    "records": Task(
        records_plan.plan, SETTINGS, records_codec.Codec, RecordWriter, "e2e", RecordChecker
    ),
    "entities": Task(
        entities_plan.plan, entities_plan.SETTINGS, entities_codec.Codec, EntityWriter, "entities"
    ),
    "summary": Task(
        summary_plan.plan, summary_plan.SETTINGS, summary_codec.Codec, SummaryWriter, "summary"
    ),
}
