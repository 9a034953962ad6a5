"""The tasks, by the name that a job file and a model folder give them."""

from raygen.tasks.entities import plan as entities
from raygen.tasks.records.training import plan as records
from raygen.tasks.summary import plan as summary

TASKS = {"records": records.TASK, "entities": entities.TASK, "summary": summary.TASK}
