"""What every task's plan is made of: presets, and the steps that a job's settings call for."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from raygen.config import Data, Decode, Job, Method, PartSettings, Space, System, SystemEntry
from raygen.errors import Refused, suggest
from raygen.metrics import PROTOCOLS, unavailable
from raygen.models.plugins import source_digest
from raygen.storage.location import Location, fingerprint
from raygen.storage.tables import Source
from raygen.tasks.finetuning import pinned
from raygen.tasks.splits import read_options
from raygen.tasks.steps import Compute, Results, Scorer, Search, Step, Train

SEARCH_KEYS = {
    "beam_size",
    "length_penalty",
    "max_new_tokens",
    "n_best",
    "samples",
    "seed",
    "precision",
}


@dataclass(frozen=True)
class Preset:
    """A system that a job can ask for by name."""

    method: Method
    parts: dict[str, str] = field(default_factory=dict)  # by role, where not the task's usual ones
    decode: dict[str, Any] = field(default_factory=dict)  # unless the job says otherwise
    fixed: dict[str, Any] = field(default_factory=dict)  # what makes it this system
    space: Space = field(default_factory=dict)  # unless the job has its own
    tuned: bool = True


@dataclass(frozen=True)
class Settings:
    """A task's methods, each with the keys of `decode` that can change its texts."""

    task: str
    keys: Mapping[Method, Collection[str]]
    objective: str = "bleu"  # of tuning, unless the job has its own

    def of(self, method: Method) -> Collection[str]:
        if method not in self.keys:
            raise Refused(f"{self.task} have no {method} method; choose {' or '.join(self.keys)}")
        return self.keys[method]

    def used(self, method: Method, decode: Decode) -> dict[str, Any]:
        keys = self.of(method)
        return {"method": method} | {k: v for k, v in decode.model_dump().items() if k in keys}

    def require_effect(self, method: Method, keys: Iterable[str]) -> None:
        known = self.of(method)
        for key in keys:
            if key not in known:
                other = self.first_method_with(key)
                raise Refused(f"{key} has no effect on the {method} method: add --method {other}")

    def first_method_with(self, key: str) -> Method:
        methods = [method for method, keys in self.keys.items() if key in keys]
        if not methods:
            raise Refused(f"{key} has no effect on {self.task}")
        return methods[0]


class Planner:
    def __init__(
        self,
        job: Job,
        settings: Settings,
        presets: Mapping[str, Preset],
        prepare: Callable[[Data, int, Results, Location], None],
        protocol: str,
        *,
        own_metrics: Sequence[str] = (),
        first: str = "pairs",
        recipe: Sequence[Any] = (),
    ) -> None:
        """`prepare` is the step named `first`. It depends on the job's tables, and on `recipe`."""
        assert job.data is not None
        self._job, self._settings, self._presets = job, settings, presets
        self._protocol, self._own_metrics = protocol, own_metrics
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
                settings.first_method_with(key)

    def refuse_keys(self, section: str, keys: Collection[str] = PartSettings.keys()) -> None:
        """Keys of the job file that belong to another task."""
        given = [f"{section}.{key}" for key in getattr(self._job, section).given()]
        for name in (*given, *(self._job.tune.space or ())):
            if name in (f"{section}.{key}" for key in keys):
                raise Refused(f"{name} has no effect on {self._settings.task}")

    def preset(self, entry: SystemEntry) -> Preset:
        named = self._presets.get(entry.name)
        if named and entry.method in (None, named.method):
            return named
        if entry.method is None:
            known = suggest(entry.name, self._presets)
            raise Refused(
                f"systems: {entry.name!r} needs a method, or is a misspelt preset; {known}"
            )
        self._settings.of(entry.method)
        return self._presets[entry.method]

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
        """The part's name. An entry with speaker settings of its own has a speaker of its own."""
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

    def searches(
        self,
        systems: Mapping[str, System],
        source: Step,
        scorer: Callable[..., Scorer],
        floors: Callable[[System], dict[str, float]] = lambda system: {},
    ) -> dict[str, Search]:
        """For those of `systems` that have something to tune. The job's own floors come first."""
        return {
            entry.name: search
            for entry in self._job.systems
            if (system := systems.get(entry.name))
            and (search := self._search(entry, system, source, scorer, floors(system)))
        }

    def _search(
        self,
        entry: SystemEntry,
        system: System,
        source: Step,
        scorer: Callable[..., Scorer],
        floors: dict[str, float],
    ) -> Search | None:
        job, preset = self._job, self.preset(entry)
        space = job.tune.space
        if space is None:
            space = {k: v for k, v in preset.space.items() if k not in job.decode.given()}
        free = set(self._settings.of(system.method)) - entry.decode.given().keys()
        space = {key: values for key, values in space.items() if key in free}
        if not space or not preset.tuned:
            return None
        floors = floors if job.tune.floors is None else job.tune.floors
        objective = job.tune.given().get("objective", self._settings.objective)
        tune = job.tune.updated({"space": space, "floors": floors, "objective": objective})
        metrics, known = [*tune.metrics, *floors], [*PROTOCOLS[self._protocol], *self._own_metrics]
        for name in metrics:
            if name not in known:
                raise Refused(f"tune: there is no metric {name!r}; {suggest(name, known)}")
            if name not in self._own_metrics and (reason := unavailable(name, self._protocol)):
                raise Refused(f"cannot tune for this objective: {reason}")
        return Search(
            name=f"tune-{entry.name}",
            needs=(source, *(self.parts[name] for name in system.parts.values())),
            recipe=system.method,
            scorer=partial(scorer, source.name, system, metrics),
            decode=system.decode,
            tune=tune,
            seed=job.seed,
        )
