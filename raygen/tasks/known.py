"""The tasks, by the name that a job file and a model folder give them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from raygen.config import Job, System
from raygen.tasks.corpus import SavedCorpus
from raygen.tasks.entities import plan as entities
from raygen.tasks.entities.codec import Codec as EntitiesCodec
from raygen.tasks.entities.prepare import Corpus as EntitiesCorpus
from raygen.tasks.entities.writer import EntityWriter
from raygen.tasks.parts import Parts
from raygen.tasks.planning import Settings
from raygen.tasks.records.checking.checker import RecordChecker
from raygen.tasks.records.codec import Codec as RecordsCodec
from raygen.tasks.records.training import plan as records
from raygen.tasks.records.training.corpus import Corpus as RecordsCorpus
from raygen.tasks.records.training.presets import SETTINGS
from raygen.tasks.records.writer import RecordWriter
from raygen.tasks.steps import JobPlan
from raygen.tasks.summary import plan as summary
from raygen.tasks.summary.codec import Codec as SummaryCodec
from raygen.tasks.summary.prepare import Corpus as SummaryCorpus
from raygen.tasks.summary.writer import SummaryWriter
from raygen.tasks.writer import Writer


@dataclass(frozen=True)
class Task:
    plan: Callable[[Job], JobPlan]
    settings: Settings
    codec: type[BaseModel]
    corpus: type[SavedCorpus]
    writer: Callable[[Any, System, Parts], Writer]
    protocol: str  # by which its systems are compared
    checker: Callable[[Any, str, Parts], Writer] | None = None  # of the texts in a column


TASKS = {
    "records": Task(
        records.plan, SETTINGS, RecordsCodec, RecordsCorpus, RecordWriter, "e2e", RecordChecker
    ),
    "entities": Task(
        entities.plan, entities.SETTINGS, EntitiesCodec, EntitiesCorpus, EntityWriter, "entities"
    ),
    "summary": Task(
        summary.plan, summary.SETTINGS, SummaryCodec, SummaryCorpus, SummaryWriter, "summary"
    ),
}
