"""Turn a task's presets and a job's settings into the steps that train and tune its systems."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from raygen.config import Data, Job, PartSettings, Space, System, SystemEntry
from raygen.decoding.options import Need
from raygen.errors import Refused, suggest
from raygen.methods import METHODS
from raygen.metrics import PROTOCOLS, unavailable
from raygen.models.plugins import source_digest
from raygen.storage.location import Location, fingerprint
from raygen.storage.tables import Source
from raygen.tasks.corpus import SavedCorpus
from raygen.tasks.development import DevelopmentScorer
from raygen.tasks.finetuning import pinned
from raygen.tasks.parts import Parts
from raygen.tasks.requirements import Abilities
from raygen.tasks.splits import read_options
from raygen.tasks.steps import Compute, JobPlan, Results, Search, Step, Train
from raygen.tasks.task import TrainedWriter
from raygen.tasks.writer import Writer

# The role and the name of the part that is trained for a method's need.
_PARTS_FOR = {
    Need.LISTENER: {"listener": "listener"},
    Need.SECOND_SPEAKER: {"rescorer": "second-speaker"},
}


@dataclass(frozen=True)
class Preset:
    """A system that a job can ask for by name."""

    method: str
    parts: dict[str, str] = field(default_factory=dict)  # by role, besides what the method needs
    decode: dict[str, Any] = field(default_factory=dict)  # unless the job says otherwise
    fixed: dict[str, Any] = field(default_factory=dict)  # what makes it this system
    space: Space = field(default_factory=dict)  # unless the job has its own
    tuned: bool = True


@dataclass(frozen=True, kw_only=True)
class TaskType:
    plan: Callable[[Job], JobPlan]
    codec: type[BaseModel]
    corpus: type[SavedCorpus]
    writer: type[TrainedWriter]
    abilities: Abilities  # of its models, if they have every part
    protocol: str  # by which its systems are scored
    objective: str = "bleu"  # of tuning, unless the job has its own
    own_metrics: Sequence[str] = ()  # those of the writer's `own_scores`
    tunes_with_check: bool = True
    checker: Callable[[Any, str, Parts], Writer] | None = None  # of the texts in a column


class Planner:
    def __init__(
        self,
        job: Job,
        task: TaskType,
        presets: Mapping[str, Preset],
        prepare: Callable[[Data, int, Results, Location], None],
        *,
        template: str = "base",
        first: str = "pairs",
        recipe: Sequence[Any] = (),
    ) -> None:
        """`prepare` is the step named `first`. It depends on the job's tables, and on `recipe`.

        A method that has no preset of its name gets one like `template`.
        """
        assert job.data is not None
        self._job, self._task = job, task
        usual = presets[template]
        self._presets = {
            name: replace(usual, method=name, space={**usual.space, **method.space})
            for name, method in METHODS.items()
        } | dict(presets)
        self.parts: dict[str, Train] = {}
        data = job.data
        splits = [Source.open(path, read_options(data)) for path in (data.train, data.dev) if path]
        own = data.model_dump(
            exclude={"dataset", "root", "train", "dev", "test"}, exclude_defaults=True
        )
        self.first = Compute(
            name=first,
            recipe=[job.task, [split.digest() for split in splits], own, job.seed, *recipe],
            run=partial(prepare, data, job.seed),
        )
        given = [job.decode, *(entry.decode for entry in job.systems)]
        for key in [*(job.tune.space or ()), *(key for each in given for key in each.given())]:
            if "." not in key:
                task.abilities.first_method_with(key)

    def refuse_keys(self, section: str, keys: Collection[str] = PartSettings.fields()) -> None:
        """Refuse keys of the job file that belong to another task."""
        given = [f"{section}.{key}" for key in getattr(self._job, section).given()]
        for name in (*given, *(self._job.tune.space or ())):
            if name in (f"{section}.{key}" for key in keys):
                raise Refused(f"{name} has no effect on {self._task.abilities.subject}")

    def preset(self, entry: SystemEntry) -> Preset:
        """The entry's preset, with the parts that its method needs."""
        preset = self._presets.get(entry.name)
        if entry.method and not (preset and preset.method == entry.method):
            preset = self._presets[entry.method]
        if preset is None:
            known = suggest(entry.name, self._presets)
            raise Refused(
                f"systems: {entry.name!r} needs a method, or is a misspelt preset; {known}"
            )
        for need in sorted(METHODS[preset.method].needs):
            preset = replace(preset, parts=preset.parts | _PARTS_FOR.get(need, {}))
        return preset

    def system(self, entry: SystemEntry, parts: dict[str, str]) -> System:
        job, preset = self._job, self.preset(entry)
        changes = preset.decode | job.decode.given() | preset.fixed | entry.decode.given()
        return System(method=preset.method, parts=parts, decode=job.decode.updated(changes))

    def train_speaker(
        self,
        entry: SystemEntry,
        name: str,
        build: Callable[..., Any],
        source: Step,
        changes: Mapping[str, Any] = {},
    ) -> str:
        """Plan a speaker and return its name. An entry with speaker settings gets its own."""
        own = entry.speaker.given() if entry.speaker else {}
        role = "second-speaker" if name == "second-speaker" else "speaker"
        name = f"{role}-of-{entry.name}" if own else name
        return self.train(name, build, [source], "speaker", {**changes, **own}).name

    def train(
        self,
        name: str,
        build: Callable[..., Any],
        needs: Sequence[Step],
        kind: str,
        changes: Mapping[str, Any] = {},
    ) -> Train:
        """`kind` is the section of the job file with its settings, and its keys in `tune.space`."""
        space: Space = {
            key.removeprefix(f"{kind}."): values
            for key, values in (self._job.tune.space or {}).items()
            if key.startswith(f"{kind}.")
        }
        settings = self._settings_of(kind, changes)
        step = Train(
            name=name,
            needs=tuple(needs),
            recipe=[name, source_digest(settings.class_)] if settings.class_ else name,
            build=build,
            settings=pinned(settings),
            seed=int(fingerprint([self._job.seed, name]), 16) % 2**31,
            space=space,
            trials=self._job.tune.trials,
        )
        return self.parts.setdefault(name, step)

    def _settings_of(self, kind: str, changes: Mapping[str, Any]) -> PartSettings:
        """A system with a pretrained speaker of its own takes nothing from the job's other one."""
        usual: PartSettings = getattr(self._job, kind)
        apart = changes.get("pretrained") and not usual.pretrained
        return PartSettings.parse(changes) if apart else usual.updated(changes)

    def plan(
        self,
        corpus: Step,
        systems: dict[str, System],
        *,
        defaults: Sequence[str] = ("default", "reconstructor"),
        floors: Callable[[System], dict[str, float]] = lambda system: {},
        follows: dict[str, str] | None = None,
    ) -> JobPlan:
        """The job's plan, with a search for each system that has something to tune."""
        searches = {
            entry.name: search
            for entry, system in zip(self._job.systems, systems.values(), strict=True)
            if entry.name not in (follows or ())
            and (search := self._search(entry, system, corpus, floors(system)))
        }
        default = next(name for name in (*defaults, *systems) if name in systems)
        return JobPlan(corpus, self.parts, systems, default, searches, follows or {})

    def _search(
        self, entry: SystemEntry, system: System, corpus: Step, floors: dict[str, float]
    ) -> Search | None:
        job, task, preset = self._job, self._task, self.preset(entry)
        space = job.tune.space
        if space is None:
            space = {k: v for k, v in preset.space.items() if k not in job.decode.given()}
        free = {key for key in space if task.abilities.has_effect(key, METHODS[system.method])}
        space = {k: v for k, v in space.items() if k in free - entry.decode.given().keys()}
        if not space or not preset.tuned:
            return None
        floors = floors if job.tune.floors is None else job.tune.floors
        objective = job.tune.given().get("objective", task.objective)
        tune = job.tune.updated({"space": space, "floors": floors, "objective": objective})
        metrics, known = [*tune.metrics, *floors], [*PROTOCOLS[task.protocol], *task.own_metrics]
        for name in metrics:
            if name not in known:
                raise Refused(f"tune: there is no metric {name!r}; {suggest(name, known)}")
            if name not in task.own_metrics and (reason := unavailable(name, task.protocol)):
                raise Refused(f"cannot tune for this objective: {reason}")
        return Search(
            name=f"tune-{entry.name}",
            needs=(corpus, *(self.parts[name] for name in system.parts.values())),
            recipe=system.method,
            scorer=partial(DevelopmentScorer, task, corpus.name, system, metrics),
            decode=system.decode,
            tune=tune,
            seed=job.seed,
        )
