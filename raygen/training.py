"""The one training loop. It is data-parallel whenever a process group is up."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.optim.adamw import adamw

from raygen.errors import Failed
from raygen.hardware import flushing_denormals, has_bf16, release_freed_memory

_WARM_UP = 0.1  # the share of the steps over which the learning rate rises
_MAX_GRADIENT_NORM = 1.0
_LARGE_MODEL_CPU_TOKENS = 192  # in one pass; the activations of more would outweigh the model
_ADAMW: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
_BATCHES_SORTED_TOGETHER = 20
_MIN_STEPS_BETWEEN_VALIDATIONS = 100
_MAX_STEPS_BETWEEN_VALIDATIONS = 1000


class Objective(Protocol):
    """A model, its examples, and the loss that ties them together."""

    @property
    def model(self) -> nn.Module: ...

    @property
    def training(self) -> Sequence[Any]: ...

    @property
    def validation(self) -> Sequence[Any]: ...

    @property
    def length(self) -> Callable[[Any], int]:
        """Examples of similar length share a batch."""

    def loss(self, examples: Sequence[Any], device: torch.device) -> tuple[Tensor, int]:
        """The summed loss, and the count to divide it by."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int  # over all workers together
    learning_rate: float
    large: bool = False  # a pretrained transformer: on a CPU, bf16 pays and memory is short
    weight_decay: float = 0.01


@dataclass(frozen=True)
class Validation:
    """The losses at one validation."""

    step: int
    steps: int
    epoch: float
    training_loss: float
    validation_loss: float


class Trainer:
    """Trains a model, and validates it at intervals.

    Batches, dropout and the learning rate depend only on the seed and the step, so a run that is
    restored from `state()` goes on exactly as if it had never stopped.
    """

    def __init__(
        self, objective: Objective, schedule: Schedule, *, seed: int, device: torch.device
    ) -> None:
        self.history: list[Validation] = []
        self._objective = objective
        self._schedule = schedule
        self._seed = seed
        self._device = device
        self.model = objective.model.to(device)
        self._saves_memory = schedule.large and device.type == "cpu"
        for module in self.model.modules() if self._saves_memory else ():
            if isinstance(module, nn.Embedding) and module.weight.requires_grad:
                module.sparse = True  # or each pass would make a gradient for the whole table
        self._parameters = [p for p in self.model.parameters() if p.requires_grad]
        # AdamW is called as a function, since its class imports torch's compiler, which is slow.
        self._moments = {
            "exp_avg": [torch.zeros_like(p) for p in self._parameters],
            "exp_avg_sq": [torch.zeros_like(p) for p in self._parameters],
            "step": [torch.zeros((), device=device) for _ in self._parameters],
        }
        self._rank = dist.get_rank() if dist.is_initialized() else 0
        self._workers = dist.get_world_size() if dist.is_initialized() else 1
        self._steps_per_epoch = math.ceil(len(objective.training) / schedule.batch_size)
        self.steps = self._steps_per_epoch * schedule.epochs

        # Gradients, loss and count lie in one buffer, so that a step needs one all-reduce.
        sizes = [parameter.numel() for parameter in self._parameters]
        self._sums = torch.zeros(sum(sizes) + 2, device=device)
        pieces = zip(self._sums[:-2].split(sizes), self._parameters, strict=True)
        self._gradients = [piece.view_as(parameter) for piece, parameter in pieces]
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            parameter.grad = gradient

    def run(self, on_step: Callable[[int], None] = lambda step: None) -> Iterator[Validation]:
        """Train to the end, pausing after each validation for the caller to save `state()`."""
        step = self.history[-1].step if self.history else 0
        totals = torch.zeros(2, device=self._device)  # loss, count
        for batch in self._batches(step):
            totals += self._update(batch, step)
            step += 1
            on_step(step)
            if step % self._steps_between_validations() == 0 or step == self.steps:
                yield self._validate(step, float(totals[0] / totals[1]))
                totals.zero_()

    @property
    def is_best(self) -> bool:
        """Whether the last validation had the lowest loss so far."""
        *earlier, last = self.history
        return all(last.validation_loss < each.validation_loss for each in earlier)

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs. These are not copies, so save them before training goes on."""
        rows = [astuple(each) for each in self.history]
        return self._trained_tensors() | {"history": torch.tensor(rows, dtype=torch.float64)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self._trained_tensors().items():
            tensor.copy_(state[name])
        rows = state["history"].tolist()
        self.history = [Validation(int(step), int(steps), *rest) for step, steps, *rest in rows]

    def _trained_tensors(self) -> dict[str, Tensor]:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for name, values in self._moments.items():
            tensors |= {f"optimizer/{index}/{name}": value for index, value in enumerate(values)}
        return tensors

    def _steps_between_validations(self) -> int:
        """A whole number of epochs, unless a crash would then lose too much work."""
        epochs = math.ceil(_MIN_STEPS_BETWEEN_VALIDATIONS / self._steps_per_epoch)
        return min(epochs * self._steps_per_epoch, _MAX_STEPS_BETWEEN_VALIDATIONS)

    def _batches(self, first_step: int) -> Iterator[list[Any]]:
        first_epoch, done = divmod(first_step, self._steps_per_epoch)
        size = self._schedule.batch_size
        for epoch in range(first_epoch, self._schedule.epochs):
            rng = random.Random(f"{self._seed}/{epoch}")
            shuffled = rng.sample(self._objective.training, len(self._objective.training))
            batches = [
                batch
                for pool in _chunks(shuffled, size * _BATCHES_SORTED_TOGETHER)
                for batch in _chunks(sorted(pool, key=self._objective.length), size)
            ]
            rng.shuffle(batches)
            yield from batches[done if epoch == first_epoch else 0 :]

    @flushing_denormals()
    def _update(self, batch: list[Any], step: int) -> Tensor:
        torch.manual_seed(random.Random(f"{self._seed}/{step}/{self._rank}").getrandbits(63))
        self.model.train()
        self._sums.zero_()
        # A worker with no share of a short batch still takes part in the sum.
        for examples in self._passes(batch[self._rank :: self._workers]):
            loss, count = self._loss(examples)
            torch.autograd.backward(loss)
            self._sums[-2] += loss.detach()
            self._sums[-1] += count
        self._all_reduce(self._sums)

        gradients = self._sums[:-2].div_(self._sums[-1])
        gradients.mul_((_MAX_GRADIENT_NORM / gradients.norm()).clamp(max=1))
        self._apply_gradients(self._learning_rate(step))
        return self._sums[-2:]

    def _passes(self, examples: list[Any]) -> Iterator[list[Any]]:
        """A large model on a CPU accumulates the gradients of a few examples at a time."""
        size = self._schedule.batch_size
        if self._saves_memory and examples:
            size = max(_LARGE_MODEL_CPU_TOKENS // max(map(self._objective.length, examples)), 1)
        for chunk in _chunks(examples, size):
            if self._saves_memory:
                release_freed_memory()
            yield chunk

    @torch.no_grad()
    def _apply_gradients(self, learning_rate: float) -> None:
        adamw(
            list(self._parameters),
            self._gradients,
            self._moments["exp_avg"],
            self._moments["exp_avg_sq"],
            max_exp_avg_sqs=[],
            state_steps=self._moments["step"],
            lr=learning_rate,
            weight_decay=self._schedule.weight_decay,
            fused=True,
            amsgrad=False,
            maximize=False,
            **_ADAMW,
        )

    def _learning_rate(self, step: int) -> float:
        """One cycle: a linear rise, then a cosine fall."""
        progress = (step + 0.5) / self.steps
        fall = (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2
        return self._schedule.learning_rate * min(progress / _WARM_UP, fall)

    @torch.no_grad()
    def _validate(self, step: int, training_loss: float) -> Validation:
        self.model.eval()
        share = sorted(self._objective.validation, key=self._objective.length)
        totals = torch.zeros(2, dtype=torch.float64, device=self._device)
        for examples in self._passes(share[self._rank :: self._workers]):
            loss, count = self._loss(examples)
            totals[0] += loss
            totals[1] += count
        self._all_reduce(totals)
        validation_loss = float(totals[0] / totals[1])
        if not math.isfinite(validation_loss):
            raise Failed("the loss is no longer finite: lower the learning rate")
        result = Validation(
            step, self.steps, step / self._steps_per_epoch, training_loss, validation_loss
        )
        self.history.append(result)
        return result

    def _loss(self, examples: Sequence[Any]) -> tuple[Tensor, int]:
        bf16 = (self._schedule.large or self._device.type == "cuda") and has_bf16(self._device)
        with torch.autocast(self._device.type, dtype=torch.bfloat16, enabled=bf16):
            return self._objective.loss(examples, self._device)

    def _all_reduce(self, values: Tensor) -> None:
        if self._workers == 1:
            return
        try:
            dist.all_reduce(values)
        except RuntimeError as error:
            raise ConnectionError("lost contact with another worker") from error


def _chunks(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
