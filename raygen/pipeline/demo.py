"""The real pipeline on a small synthetic catalogue."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from raygen.cluster.connection.session import Cluster
from raygen.config import load_job
from raygen.errors import Refused
from raygen.pipeline.job import Result, run
from raygen.storage.tables import read_table
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv

log = logging.getLogger(__name__)

_HEADER = "# Written by raygen demo. The catalogue is synthetic.\n"
_JOB = {
    "task": "records",
    "data": {
        "train": "train.csv",
        "dev": "dev.csv",
        "test": "test.csv",
        "target": TARGET,
        "grounded": False,  # these texts invent nothing, so the entailment model is not needed
    },
    "output": ".",
    "speaker": {"width": 64, "epochs": 12, "learning_rate": 0.01},
    "listener": {"width": 32, "epochs": 8, "learning_rate": 0.01},
    "student": {"width": 48, "epochs": 12, "learning_rate": 0.01},
    "systems": ["base", "default"],
    "tune": {"space": {"lambda": [0.2, 0.5, 0.8]}},
    "resources": {"train": {"workers": 1}},  # models this small gain nothing from a second
}


@dataclass(frozen=True)
class Demo:
    result: Result
    rows: dict[str, list[dict[str, Any]]]  # each system's output


def demo(folder: Path, cluster: Cluster) -> Demo:
    job_file = folder / "job.yaml"
    ours = job_file.is_file() and job_file.read_bytes().startswith(_HEADER.encode())
    if folder.exists() and not ours and (folder.is_file() or any(folder.iterdir())):
        raise Refused(f"{folder} is in use: give the demo a new or empty folder with --output")
    log.info("Making a synthetic furniture catalogue, whose texts leave a quarter of the facts out")
    folder.mkdir(parents=True, exist_ok=True)
    job_file.write_text(_HEADER + yaml.safe_dump(_JOB, sort_keys=False))
    write_csv(catalogue(1500, seed=1), folder / "train.csv")
    write_csv(catalogue(100, seed=2, texts=3), folder / "dev.csv")
    write_csv(catalogue(200, seed=3, texts=3), folder / "test.csv")
    result = run(load_job(job_file), cluster, overwrite=True)
    rows = {name: read_table(place.uri).to_pylist() for name, place in result.generated.items()}
    return Demo(result, rows)
