"""The typed job file."""

from raygen.config.job import Data, Generate, Job, Role, SystemEntry
from raygen.config.load import job_from, load_job
from raygen.config.part import PARTS, PartSettings
from raygen.config.resources import GenerateResources, Resources, TrainResources
from raygen.config.shape import TableShape, Variants
from raygen.config.system import Decode, System
from raygen.config.teacher import Teacher
from raygen.config.tune import Range, Space, Tune

__all__ = [
    "PARTS",
    "Data",
    "Decode",
    "Generate",
    "GenerateResources",
    "Job",
    "PartSettings",
    "Range",
    "Resources",
    "Role",
    "Space",
    "System",
    "SystemEntry",
    "TableShape",
    "Teacher",
    "TrainResources",
    "Tune",
    "Variants",
    "job_from",
    "load_job",
]
