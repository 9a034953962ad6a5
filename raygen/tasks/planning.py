"""Turn a task's presets and a job's settings into the steps that train and tune its systems."""

from collections.abc import Callable, Mapping, Sequence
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
from raygen.storage.tables import TableSource
from raygen.tasks.corpus import SavedCorpus
from raygen.tasks.development import FLUENCY, DevelopmentScorer
from raygen.tasks.finetuning import pinned
from raygen.tasks.parts import Parts
from raygen.tasks.requirements import Abilities
from raygen.tasks.splits import read_options
from raygen.tasks.steps import Compute, JobPlan, Results, Step, Train, Tuning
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
    unused_keys: Mapping[str, Sequence[str]]  # of the job file, by section; none means all
    template: str = "base"  # the preset from which a method without one gets its settings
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
        prepare: Callable[[Data, int], Any],
        *,
        first: str = "pairs",
        recipe: Sequence[Any] = (),
    ) -> None:
        """The step named `first` saves what `prepare` makes of the job's tables and `recipe`."""
        assert job.data is not None
        self._job, self._task = job, task
        # Every method is a preset too, and so is greedy decoding.
        usual = presets.get(task.template, Preset("base"))
        self._presets = {
            name: replace(usual, method=name, space={**usual.space, **method.space})
            for name, method in METHODS.items()
        } | dict(presets)
        base = self._presets["base"]
        self._presets["greedy"] = replace(base, fixed={"beam_size": 1}, tuned=False)
        self.parts: dict[str, Train] = {}
        data = job.data
        splits = [
            TableSource.open(path, read_options(data)) for path in (data.train, data.dev) if path
        ]
        own = data.model_dump(
            exclude={"dataset", "root", "train", "dev", "test"}, exclude_defaults=True
        )
        self.first = Compute(
            name=first,
            recipe=[job.task, [split.digest() for split in splits], own, job.seed, *recipe],
            run=partial(_save, prepare, data, job.seed),
        )
        self._refuse_unused_keys()

    def _refuse_unused_keys(self) -> None:
        job, task, tuned = self._job, self._task, list(self._job.tune.space or ())
        settings = [job.decode, *(entry.decode for entry in job.systems)]
        for key in tuned + [key for each in settings for key in each.given()]:
            if "." not in key:
                task.abilities.first_method_with(key)
        for section, keys in task.unused_keys.items():
            for key in keys or PartSettings.fields():
                if key in getattr(job, section).given() or f"{section}.{key}" in tuned:
                    raise Refused(f"{section}.{key} has no effect on {task.abilities.subject}")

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
        """Plan a part that every run of the job trains."""
        return self.parts.setdefault(name, self.step(name, build, needs, kind, changes))

    def step(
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
        return Train(
            name=name,
            needs=tuple(needs),
            recipe=[name, source_digest(settings.class_)] if settings.class_ else name,
            build=build,
            settings=pinned(settings),
            seed=int(fingerprint([self._job.seed, name]), 16) % 2**31,
            space=space,
            trials=self._job.tune.trials,
        )

    def _settings_of(self, kind: str, changes: Mapping[str, Any]) -> PartSettings:
        """A system's own pretrained speaker does not inherit the job's `speaker` settings."""
        usual: PartSettings = getattr(self._job, kind)
        apart = changes.get("pretrained") and not usual.pretrained
        return PartSettings.parse(changes) if apart else usual.updated(changes)

    def plan(
        self,
        corpus: Step,
        parts_of: Callable[[SystemEntry], dict[str, str]],
        *,
        defaults: Sequence[str] = ("default", "reconstructor"),
        floors: Callable[[System], dict[str, float]] = lambda system: {},
        follows: dict[str, str] | None = None,
    ) -> JobPlan:
        """`parts_of` plans a system's parts. Each with something to tune gets a search."""
        job, systems = self._job, {}
        for entry in job.systems:
            preset = self.preset(entry)
            changes = preset.decode | job.decode.given() | preset.fixed | entry.decode.given()
            decode = job.decode.updated(changes)
            systems[entry.name] = System(method=preset.method, parts=parts_of(entry), decode=decode)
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
    ) -> Tuning | None:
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
        for name in [*tune.metrics, *floors]:
            self._require_metric(name)
        return Tuning(
            name=f"tune-{entry.name}",
            needs=(corpus, *(self.parts[name] for name in system.parts.values())),
            recipe=system.method,
            scorer=partial(DevelopmentScorer, task, corpus.name, system, tune),
            decode=system.decode,
            tune=tune,
            seed=job.seed,
        )

    def _require_metric(self, name: str) -> None:
        protocol = self._task.protocol
        known = [*PROTOCOLS[protocol], *self._task.own_metrics, FLUENCY]
        if name not in known:
            raise Refused(f"tune: there is no metric {name!r}; {suggest(name, known)}")
        if name in PROTOCOLS[protocol] and (reason := unavailable(name, protocol)):
            raise Refused(f"cannot tune for this objective: {reason}")
        if name == FLUENCY:
            from raygen.tasks.fluency import find_judge  # it imports transformers

            find_judge(self._job.tune.judge)


def _save(prepare: Callable[..., Any], data: Data, seed: int, _: Results, folder: Location) -> None:
    prepare(data, seed).save(folder)
