"""The files of one training step: its checkpoint, its progress and its result."""

import time
from dataclasses import asdict

from raygen.models import describe
from raygen.storage.location import Location
from raygen.storage.tensors import TensorFile, write_tensors
from raygen.tasks.steps import HISTORY_FILE, PART_FILE, WEIGHTS_FILE
from raygen.training import Trainer

_SECONDS_BETWEEN_REPORTS = 3.0


class TrainingFiles:
    def __init__(self, folder: Location) -> None:
        self.weights = folder / WEIGHTS_FILE  # the best so far, which are not kept in memory
        self.history = folder / HISTORY_FILE
        self.part = folder / PART_FILE  # written last
        self.scratch = folder / "checkpoint"
        self.state = self.scratch / "state.safetensors"
        self.progress = self.scratch / "progress.json"

    @property
    def finished(self) -> bool:
        return self.part.exists() and self.weights.exists()

    def saved_step(self) -> int:
        """The step from which training would resume."""
        state = self._checkpoint()
        return int(state["history"][-1, 0]) if state else 0

    def restore(self, trainer: Trainer) -> None:
        if state := self._checkpoint():
            trainer.restore(state)

    def train(self, trainer: Trainer, note: str = "") -> None:
        """Train to the end, and write all the files. Only one worker of a group calls this."""
        reported_at = time.monotonic() - _SECONDS_BETWEEN_REPORTS

        def report(step: int) -> None:
            nonlocal reported_at
            if time.monotonic() - reported_at >= _SECONDS_BETWEEN_REPORTS or step == trainer.steps:
                notes = ", ".join(filter(None, [_losses(trainer), note]))
                self.progress.write_json({"step": step, "steps": trainer.steps, "note": notes})
                reported_at = time.monotonic()

        self._extract_best_weights()
        for _ in trainer.run(report):
            if trainer.is_best:
                write_tensors(self.weights, trainer.model.state_dict())
            write_tensors(self.state, trainer.state())
        report(trainer.steps)
        self.history.write_json([asdict(each) for each in trainer.history])
        self.part.write_json(describe(trainer.model))

    def _checkpoint(self) -> TensorFile | None:
        return TensorFile(self.state) if self.state.exists() else None

    def _extract_best_weights(self) -> None:
        """The first release kept the best weights in the checkpoint, and not in their own file."""
        if not self.weights.exists() and (state := self._checkpoint()):
            best = [name for name in state if name.startswith("best/")]
            write_tensors(self.weights, {name.removeprefix("best/"): state[name] for name in best})


def _losses(trainer: Trainer) -> str:
    if not trainer.history:
        return ""
    last = trainer.history[-1]
    return f"loss {last.training_loss:.4g}, validation loss {last.validation_loss:.4g}"
