"""The peak host memory of fine-tuning, in bytes a parameter above the idle process.

    python benchmarks/memory.py distilbert/distilgpt2

One worker on the CPU does what a training worker does: it loads the model, trains a few steps on
the synthetic catalogue at the default batch size, writes a checkpoint and restores it.
"""

import argparse
import resource
import tempfile

import psutil
import torch

from raygen.cluster.training.files import TrainingFiles
from raygen.config import PartSettings
from raygen.hardware import keep_freed_memory
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.storage.location import Location
from raygen.tasks.finetuning import fine_tuning, pinned
from raygen.tasks.records.catalogue import TARGET, catalogue
from raygen.training import Trainer


def spell(row: dict[str, str]) -> tuple[str, list[str]]:
    facts = [f"{name}: {value}" for name, value in row.items() if value and name != TARGET]
    return ", ".join(facts), [row[TARGET]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--pairs", type=int, default=64)
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    settings = pinned(PartSettings(pretrained=args.model, epochs=1))
    Checkpoint.find(args.model).download()
    rows, idle = catalogue(args.pairs + 16, seed=0), psutil.Process().memory_info().rss

    def report(stage: str) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - idle
        print(f"{stage}: {peak / 1e6:,.0f} MB, {peak / parameters:.1f} bytes a parameter")

    objective, schedule = fine_tuning(settings, ["end", "unknown"], rows[16:], rows[:16], spell)
    parameters = sum(each.numel() for each in objective.model.parameters())
    trainer = Trainer(objective, schedule, seed=0, device=torch.device("cpu"))
    report(f"loaded {parameters / 1e6:.0f} million parameters")
    with tempfile.TemporaryDirectory() as folder:
        files = TrainingFiles(Location.of(folder))
        files.train(trainer)
        report(f"trained {trainer.steps} steps and wrote a checkpoint")
        files.restore(trainer)
        report("restored it")


if __name__ == "__main__":
    main()
