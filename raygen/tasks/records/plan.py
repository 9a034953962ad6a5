"""The steps of a records job: pairs, listener, mended pairs, speaker, and a search a system."""

from collections.abc import Callable
from functools import partial
from typing import Any

from raygen.config import Data, Job, PartSettings, Space, System, SystemEntry
from raygen.errors import Refused, suggest
from raygen.models import AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker
from raygen.storage.location import Location, fingerprint
from raygen.storage.tables import Source
from raygen.tasks.records import objectives
from raygen.tasks.records.corpus import Corpus
from raygen.tasks.records.distractors import parse_setting
from raygen.tasks.records.mend import mend
from raygen.tasks.records.prepare import prepare
from raygen.tasks.records.presets import PRESETS, Preset, matters
from raygen.tasks.records.scorer import DevelopmentScorer, refuse_unknown_metrics
from raygen.tasks.records.splits import read_options
from raygen.tasks.records.verdict import Ear
from raygen.tasks.steps import Compute, Plan, Results, Search, Step, Train, load_trained

_TGEN_WIDTH = 128
_FAITHFUL_FLOOR = {"faithful": 99.5}


def plan(job: Job) -> Plan:
    assert job.data is not None
    steps = _Steps(job, job.data)
    systems = {entry.name: steps.system(entry) for entry in job.systems}
    follows = {"base": "reconstructor"} if {"base", "reconstructor"} <= systems.keys() else {}
    if any(entry.name == "base" and entry.decode.given() for entry in job.systems):
        follows = {}
    searches = {
        entry.name: search
        for entry in job.systems
        if entry.name not in follows and (search := steps.search(entry, systems[entry.name]))
    }
    default = next(name for name in ("default", "reconstructor", *systems) if name in systems)
    return Plan(steps.corpus, steps.parts, systems, default, searches, follows)


class _Steps:
    def __init__(self, job: Job, data: Data) -> None:
        self._job = job
        self.parts: dict[str, Train] = {}
        splits = [Source.open(path, read_options(data)) for path in (data.train, data.dev) if path]
        settings = data.model_dump(exclude={"root", "train", "dev", "test"})
        self._pairs = Compute(
            name="pairs",
            recipe=[[split.digest() for split in splits], settings, job.seed],
            run=partial(_prepare, data, job.seed),
        )
        listener = self._listener("listener", AttributeListener)
        mended = Compute(name="mended", needs=(self._pairs, listener), run=_mend)
        self.corpus: Step = mended if data.mend else self._pairs

    def system(self, entry: SystemEntry) -> System:
        job, preset = self._job, _preset(entry)
        parts = {"speaker": "speaker", "listener": "listener"} | preset.parts
        tgen = parts["speaker"] == "tgen-speaker"
        settings = job.speaker
        if tgen:
            settings = settings.updated({"width": min(settings.width or _TGEN_WIDTH, _TGEN_WIDTH)})
            self._listener(parts["rescorer"], TGenListener)
        own = entry.speaker.given() if entry.speaker else {}
        if own:
            parts["speaker"] = f"speaker-of-{entry.name}"
        build = partial(objectives.speaker, TGenSpeaker if tgen else AttributeSpeaker)
        self._train(parts["speaker"], build, self.corpus, settings.updated(own), "speaker")
        if preset.method == "ensemble":
            self._train(parts["rescorer"], build, self.corpus, settings, "speaker")

        decode = job.decode.updated(
            preset.decode | job.decode.given() | preset.fixed | entry.decode.given()
        )
        parse_setting(decode.distractor)
        return System(method=preset.method, parts=parts, decode=decode)

    def search(self, entry: SystemEntry, system: System) -> Search | None:
        job, preset = self._job, _preset(entry)
        space = job.tune.space
        if space is None:
            space = {k: v for k, v in preset.space.items() if k not in job.decode.given()}
        space = {
            key: values
            for key, values in space.items()
            if "." not in key and matters(key, system.method) and key not in entry.decode.given()
        }
        if not space or not preset.tuned:
            return None
        floors = job.tune.floors
        if floors is None:
            floors = _FAITHFUL_FLOOR if system.decode.verify else {}
        tune = job.tune.updated({"space": space, "floors": floors})
        metrics = [*tune.metrics, *floors]
        refuse_unknown_metrics(metrics)
        return Search(
            name=f"tune-{entry.name}",
            needs=(self.corpus, *(self.parts[name] for name in system.parts.values())),
            recipe=system.method,
            scorer=partial(DevelopmentScorer, self.corpus.name, system, metrics),
            decode=system.decode,
            tune=tune,
            seed=job.seed,
        )

    def _listener(self, name: str, model: Any) -> Train:
        build = partial(objectives.listener, model)
        return self._train(name, build, self._pairs, self._job.listener, "listener")

    def _train(
        self, name: str, build: Callable[..., Any], source: Step, settings: PartSettings, kind: str
    ) -> Train:
        space: Space = {
            key.removeprefix(f"{kind}."): values
            for key, values in (self._job.tune.space or {}).items()
            if key.startswith(f"{kind}.") and not name.startswith("tgen-")
        }
        step = Train(
            name=name,
            needs=(source,),
            recipe=name,
            build=partial(build, source.name),
            settings=settings,
            seed=int(fingerprint([self._job.seed, name]), 16) % 2**31,
            space=space,
            trials=self._job.tune.trials,
        )
        return self.parts.setdefault(name, step)


def _preset(entry: SystemEntry) -> Preset:
    named = PRESETS.get(entry.name)
    if named and entry.method in (None, named.method):
        return named
    if entry.method is None:
        known = suggest(entry.name, PRESETS)
        raise Refused(f"systems: {entry.name!r} needs a method, or is a misspelt preset; {known}")
    return PRESETS[entry.method]


def _prepare(data: Data, seed: int, results: Results, folder: Location) -> None:
    prepare(data, seed).save(folder)


def _mend(results: Results, folder: Location) -> None:
    corpus = Corpus.load(results["pairs"])
    mend(corpus, Ear(corpus.codec, load_trained(results["listener"]))).save(folder)
