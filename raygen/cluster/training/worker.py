"""What each training worker runs. The first also writes checkpoints, progress and the result."""

import time
from dataclasses import asdict

import ray.train
import torch
from safetensors.torch import load, save

from raygen.cluster.workers import build_trainer
from raygen.config import PartSettings
from raygen.errors import Failed, plain
from raygen.models import describe
from raygen.storage.location import Location
from raygen.tasks.steps import HISTORY_FILE, PART_FILE, WEIGHTS_FILE, Results, Train
from raygen.training import Trainer

_SECONDS_BETWEEN_REPORTS = 3.0


class Files:
    """The files of one training step."""

    def __init__(self, folder: Location) -> None:
        self.part = folder / PART_FILE
        self.history = folder / HISTORY_FILE
        self.weights = folder / WEIGHTS_FILE  # written last
        self.scratch = folder / "checkpoint"
        self.state = self.scratch / "state.safetensors"
        self.progress = self.scratch / "progress.json"

    def saved_step(self) -> int:
        resumable = self.state.exists() and self.history.exists()
        return self.history.read_json()[-1]["step"] if resumable else 0


def work(
    step: Train, settings: PartSettings, needs: Results, files: Files, device: torch.device
) -> None:
    """Raises `Failed` for every error that a retry would not fix."""
    try:
        trainer = build_trainer(step, needs, settings, device)
        if files.state.exists():
            trainer.restore(load(files.state.read_bytes()))
        if ray.train.get_context().get_world_rank() == 0:
            _train_and_save(trainer, files, device)
        else:
            list(trainer.run())
    except (Failed, ConnectionError):
        raise
    except Exception as error:
        raise Failed(plain(error)) from error


def _train_and_save(trainer: Trainer, files: Files, device: torch.device) -> None:
    reported_at = -_SECONDS_BETWEEN_REPORTS
    no_gpu = (
        ["on the CPU: torch finds no GPU"] if ray.get_gpu_ids() and device.type == "cpu" else []
    )

    def report(step: int) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= _SECONDS_BETWEEN_REPORTS or step == trainer.steps:
            note = ", ".join(_losses(trainer) + no_gpu)
            files.progress.write_json({"step": step, "steps": trainer.steps, "note": note})
            reported_at = time.monotonic()

    for _ in trainer.run(report):
        files.state.write_bytes(save(trainer.state()))
        _write_history(trainer, files)
    report(trainer.steps)
    _write_history(trainer, files)
    files.part.write_json(describe(trainer.model))
    files.weights.write_bytes(save(trainer.best_weights))


def _write_history(trainer: Trainer, files: Files) -> None:
    files.history.write_json([asdict(check) for check in trainer.history])


def _losses(trainer: Trainer) -> list[str]:
    return [
        f"loss {last.training_loss:.4g}, validation loss {last.validation_loss:.4g}"
        for last in trainer.history[-1:]
    ]
