"""Open one system of a model folder, with the changes that a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from raygen.config import Decode, System
from raygen.decoding.options import Need
from raygen.decoding.texts import Checker
from raygen.errors import Failed, Refused, suggest
from raygen.methods import METHODS, Method
from raygen.models import OWN_CLASS, ListSeq2Seq, restore
from raygen.models.plugins import find_class
from raygen.storage.location import Location
from raygen.storage.model_folder import ModelFolder, ModelManifest
from raygen.tasks.known import TASKS
from raygen.tasks.parts import Parts
from raygen.tasks.records.checking.nli import NLI, open_nli
from raygen.tasks.requirements import Abilities
from raygen.tasks.task import Decoding
from raygen.tasks.writer import Writer, WriterSpec

_SEVERAL = ("n_best", "samples", "variety")  # one that is given replaces any that the system has
_KEEP_THE_STUDENT = ("student", "precision")


@dataclass(frozen=True)
class _Spec:
    location: Location
    task: str
    fingerprint: str
    system: System
    decoding: Decoding
    check_column: str | None
    classes: tuple[str, ...]

    @property
    def locations(self) -> list[Location]:
        return [self.location]

    def identity(self) -> dict[str, Any]:
        if self.check_column:
            return {"model": self.fingerprint, "text_column": self.check_column}
        settings, method, _ = self.decoding
        return {"model": self.fingerprint} | TASKS[self.task].abilities.settings_used(
            method, settings
        )

    def load(self, device: str = "cpu") -> Writer:
        folder = ModelFolder.open(self.location)
        same_parts = set(self.system.parts.values()) <= folder.manifest.parts.keys()
        if not same_parts or folder.fingerprint(self.system) != self.fingerprint:
            raise Failed(f"the model in {self.location} was replaced after this run began")

        task, stored = TASKS[self.task], folder.manifest.parts

        def load_part(name: str) -> Any:
            part = stored[name]
            with folder.reading(f"its part {name}"):
                return restore(part.kind, part.config, folder.weights(name), self.classes)

        with folder.reading("its codec"):
            codec = task.codec.model_validate(folder.manifest.codec)
        kinds = {name: part.kind for name, part in stored.items()}
        parts = Parts(self.system, kinds, load_part, torch.device(device))
        if self.check_column and task.checker:
            return task.checker(codec, self.check_column, parts)
        return task.writer(codec, parts, self.decoding)


def open_system(
    model: str,
    *,
    system: str | None = None,
    method: str | Method | None = None,
    decode: Mapping[str, Any] | None = None,
    check_column: str | None = None,
    attributes: Sequence[str] | None = None,
    classes: Sequence[str] = (),
    checkers: Sequence[Checker] = (),
) -> WriterSpec:
    """With `check_column`, the writer judges the texts in that column in place of writing any.

    Then `model` may be `nli`, which needs no training. `attributes` are the facts to be stated,
    for `nli` and for a language model.
    """
    if model.partition(":")[0] == NLI and check_column:
        if system:
            raise Refused(f"{NLI} has no systems: leave out --system")
        return open_nli(model, check_column, attributes)
    if len(several := [key for key in _SEVERAL if (decode or {}).get(key)]) > 1:
        raise Refused("--n-best, --samples and --variety each ask for several texts: give one")
    if isinstance(method, Method) and (own := method.fields().keys() & (decode or {})):
        raise Refused(f"give {min(own)} to the method itself, and not in `decode`")
    if model.startswith(("hf:", "openai:")):
        if system or check_column:
            raise Refused(
                f"{model} has no systems and no fact check: train a model folder, or use {NLI}"
            )
        from raygen.tasks.prompted.spec import open_prompted

        return open_prompted(model, method, decode or {}, attributes, checkers)
    if attributes is not None:
        raise Refused(f"--attributes is for {NLI}, hf: and openai:; a trained model has its own")
    folder = ModelFolder.open(Location.of(model))
    task = folder.manifest.task
    if task not in TASKS:
        raise Refused(f"{folder.location} is a model for {task}: upgrade raygen to open it")
    if check_column and not TASKS[task].checker:
        raise Refused(f"the fact check is for records, and this is a model for {task}")
    chosen = _choose(folder.manifest, system, method)
    wanted = type(chosen.decode.method(method or chosen.method))
    _abilities(folder.manifest, chosen).require(wanted, decode or {})
    # Asking for a method turns off the default system's consensus.
    changes = {**({"consensus": 0} if method and not system else {}), **(decode or {})}
    settings = chosen.decode.updated(dict.fromkeys(_SEVERAL if several else ()) | changes)
    decoding = Decoding(settings, settings.method(method or chosen.method), checkers)
    if check_column or not _uses_student(chosen, settings, method, decode or {}):
        chosen = chosen.with_student(None)
    chosen = chosen.model_copy(update={"decode": settings, "parts": _parts_for(wanted, chosen)})
    for role, name in chosen.parts.items():
        part = folder.manifest.parts[name]
        if part.kind == OWN_CLASS and (role == "listener" or not check_column):
            find_class(part.config["name"], classes)
    fingerprint = folder.fingerprint(chosen)
    return _Spec(folder.location, task, fingerprint, chosen, decoding, check_column, tuple(classes))


def _choose(manifest: ModelManifest, name: str | None, method: str | Method | None) -> System:
    """A method alone means the system of that name, with its tuned settings, if there is one."""
    if name is not None and name not in manifest.systems:
        raise Refused(f"the model has no system {name!r}; {suggest(name, manifest.systems)}")
    if name is None and isinstance(method, str) and method in manifest.systems:
        name = method
    return manifest.systems[name or manifest.default]


def _uses_student(
    system: System, settings: Decode, method: str | Method | None, given: Mapping[str, Any]
) -> bool:
    """A student imitates its system as it was tuned, so any other setting means the full one."""
    own, asked = system.decode.model_dump(), settings.model_dump()
    changed = [key for key in given if key not in _KEEP_THE_STUDENT and asked[key] != own[key]]
    changed += ["method"] * bool(method)
    if given.get("student") and "student" not in system.parts:
        raise Refused("this system has no student: leave out --student")
    if given.get("student") and changed:
        raise Refused(f"the student writes only as the system was tuned, so not with {changed[0]}")
    return settings.student and not changed


def _abilities(manifest: ModelManifest, system: System) -> Abilities:
    """Those of the task, less those for which this system has no part."""
    speaker = system.parts.get("speaker")
    lacks = {
        Need.SPEAKER: speaker is None,
        Need.LISTENER: "listener" not in manifest.parts,
        Need.SECOND_SPEAKER: Need.SECOND_SPEAKER not in METHODS[system.method].needs,
        Need.EXEMPLARS: not manifest.codec.get("exemplars"),
        Need.CONTRAST: speaker and manifest.parts[speaker].kind == ListSeq2Seq.kind,
    }
    usual = TASKS[manifest.task].abilities.has
    return Abilities("this system", frozenset(need for need in usual if not lacks.get(need)))


def _parts_for(method: type[Method], system: System) -> dict[str, str]:
    """A system's own rescorer is kept only for a method with the same needs as its own."""
    if method.needs == METHODS[system.method].needs:
        return system.parts
    dropped = () if Need.SECOND_SPEAKER in method.needs else ("rescorer",)
    parts = {role: name for role, name in system.parts.items() if role not in dropped}
    return parts | ({"listener": "listener"} if Need.LISTENER in method.needs else {})
