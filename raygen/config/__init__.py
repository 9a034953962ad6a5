"""The typed job file."""

from raygen.config.job import Data, Generate, Job, Role, SystemEntry
from raygen.config.load import job_from, load_job
from raygen.config.part import PARTS, PartSettings
from raygen.config.resources import GenerateResources, Resources, TrainResources
from raygen.config.system import MAX_BEAM_SIZE, Decode, Method, Precision, System
from raygen.config.tune import Range, Space, Tune

__all__ = [
    "MAX_BEAM_SIZE",
    "PARTS",
    "Data",
    "Decode",
    "Generate",
    "GenerateResources",
    "Job",
    "Method",
    "PartSettings",
    "Precision",
    "Range",
    "Resources",
    "Role",
    "Space",
    "System",
    "SystemEntry",
    "TrainResources",
    "Tune",
    "job_from",
    "load_job",
]
