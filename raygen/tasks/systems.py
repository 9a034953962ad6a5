"""Open one system of a model folder, with the changes that a user asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from raygen.config import Method, System
from raygen.errors import Failed, Refused, suggest
from raygen.models import restore
from raygen.storage.location import Location
from raygen.storage.model_folder import Manifest, ModelFolder
from raygen.tasks.known import TASKS
from raygen.tasks.records.checker import RecordChecker
from raygen.tasks.records.codec import Codec
from raygen.tasks.writer import Writer, WriterSpec


@dataclass(frozen=True)
class _Spec:
    location: Location
    task: str
    fingerprint: str
    system: System
    check_column: str | None

    def identity(self) -> dict[str, Any]:
        if self.check_column:
            return {"model": self.fingerprint, "text_column": self.check_column}
        method, settings = self.system.method, self.system.decode.model_dump()
        keys = TASKS[self.task].settings.of(method)
        used = {key: value for key, value in settings.items() if key in keys}
        return {"model": self.fingerprint, "method": method} | used

    def load(self, device: str = "cpu") -> Writer:
        folder = ModelFolder.open(self.location)
        same_parts = set(self.system.parts.values()) <= folder.manifest.parts.keys()
        if not same_parts or folder.fingerprint(self.system) != self.fingerprint:
            raise Failed(f"the model in {self.location} was replaced after this run began")

        def load_part(name: str) -> Any:
            part = folder.manifest.parts[name]
            return restore(part.kind, part.config, folder.weights(name)).to(device)

        task, codec = TASKS[self.task], folder.manifest.codec
        if self.check_column:
            listener = partial(load_part, self.system.parts["listener"])
            return RecordChecker(Codec.model_validate(codec), self.check_column, listener)
        return task.writer(
            task.codec.model_validate(codec), self.system, load_part, torch.device(device)
        )


def open_system(
    model: str,
    *,
    system: str | None = None,
    method: Method | None = None,
    decode: Mapping[str, Any] | None = None,
    check_column: str | None = None,
) -> WriterSpec:
    """With `check_column`, the writer judges the texts in that column in place of writing any."""
    folder = ModelFolder.open(Location.of(model))
    task = folder.manifest.task
    if task not in TASKS:
        raise Refused(f"{folder.location} is a model for {task}: upgrade raygen to open it")
    if check_column and task != "records":
        raise Refused(f"the fact check is for records, and this is a model for {task}")
    chosen, settings = _choose(folder.manifest, system, method), TASKS[task].settings
    keys = settings.of(method or chosen.method)
    if method is not None and method != chosen.method:
        chosen = _by_method(chosen, method, folder.manifest)
    for key in decode or {}:
        if key not in keys:
            other = settings.first_method_with(key)
            raise Refused(
                f"{key} has no effect on the {chosen.method} method: add --method {other}"
            )
    # A method that is asked for by name ranks by its own equation.
    changes = {**({"consensus": 0} if method and not system else {}), **(decode or {})}
    chosen = chosen.model_copy(update={"decode": chosen.decode.updated(changes)})
    if chosen.decode.n_best and chosen.decode.samples:
        raise Refused("--n-best and --samples both fill `candidates`: give one of them")
    return _Spec(folder.location, task, folder.fingerprint(chosen), chosen, check_column)


def _choose(manifest: Manifest, name: str | None, method: Method | None) -> System:
    """A method alone means the system of that name, with its tuned settings, if there is one."""
    if name is not None and name not in manifest.systems:
        raise Refused(f"the model has no system {name!r}; {suggest(name, manifest.systems)}")
    if name is None and method in manifest.systems:
        name = method
    return manifest.systems[name or manifest.default]


def _by_method(system: System, method: Method, manifest: Manifest) -> System:
    parts = {role: name for role, name in system.parts.items() if role != "rescorer"}
    if "speaker" not in parts:
        raise Refused(f"this system rewrites nothing, so it has no {method} method")
    if method == "ensemble":
        raise Refused("the ensemble needs a second speaker: train with `systems: [ensemble]`")
    if method == "reconstructor":
        if "listener" not in manifest.parts:
            raise Refused("the model has no listener: train with `systems: [reconstructor]`")
        parts["listener"] = "listener"
    return system.model_copy(update={"method": method, "parts": parts})
