"""What each training worker runs. The first also writes checkpoints, progress and the result."""

import ray.train
import torch

from raygen.cluster.training.files import TrainingFiles
from raygen.cluster.workers import build_trainer
from raygen.config import PartSettings
from raygen.errors import Failed, plain
from raygen.tasks.steps import Results, Train


def work(
    step: Train, settings: PartSettings, needs: Results, files: TrainingFiles, device: torch.device
) -> None:
    """Raises `Failed` for every error that a retry would not fix."""
    try:
        trainer = build_trainer(step, needs, settings, device)
        files.restore(trainer)
        if ray.train.get_context().get_world_rank() == 0:
            no_gpu = ray.get_gpu_ids() and device.type == "cpu"
            files.train(trainer, "on the CPU: torch finds no GPU" if no_gpu else "")
        else:
            list(trainer.run())
    except (Failed, ConnectionError):
        raise
    except Exception as error:
        raise Failed(plain(error)) from error
