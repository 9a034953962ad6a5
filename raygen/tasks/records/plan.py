"""The steps of a records job: pairs, listener, mended pairs, speaker, and a search a system."""

from functools import partial

from raygen.config import Data, Job, System, SystemEntry
from raygen.errors import Refused
from raygen.metrics import E2E_METRICS, unavailable
from raygen.models import AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker
from raygen.storage.location import Location
from raygen.tasks.planning import Planner
from raygen.tasks.records import objectives
from raygen.tasks.records.corpus import Corpus
from raygen.tasks.records.distractors import parse_setting
from raygen.tasks.records.mend import mend
from raygen.tasks.records.prepare import prepare
from raygen.tasks.records.presets import PRESETS, SETTINGS
from raygen.tasks.records.scorer import FACT_METRICS, DevelopmentScorer
from raygen.tasks.records.verdict import Ear
from raygen.tasks.steps import Compute, Plan, Results, Search, Step, load_trained

_TGEN_WIDTH = 128
_FAITHFUL_FLOOR = {"faithful": 99.5}


def plan(job: Job) -> Plan:
    assert job.data is not None
    planner = Planner(job, SETTINGS, PRESETS, _prepare, [*E2E_METRICS, *FACT_METRICS])
    planner.refuse_keys("speaker", ["mention_weight", "nlu_weight"])
    build = partial(objectives.listener, AttributeListener, planner.pairs.name)
    listener = planner.train("listener", build, planner.pairs, job.listener, "listener")
    mended = Compute(name="mended", needs=(planner.pairs, listener), run=_mend)
    corpus = mended if job.data.mend else planner.pairs

    systems = {entry.name: _system(job, planner, entry, corpus) for entry in job.systems}
    follows = {"base": "reconstructor"} if {"base", "reconstructor"} <= systems.keys() else {}
    if any(entry.name == "base" and entry.decode.given() for entry in job.systems):
        follows = {}
    searches = {
        entry.name: search
        for entry in job.systems
        if entry.name not in follows
        and (search := _search(planner, entry, systems[entry.name], corpus))
    }
    default = next(name for name in ("default", "reconstructor", *systems) if name in systems)
    return Plan(corpus, planner.parts, systems, default, searches, follows)


def _system(job: Job, planner: Planner, entry: SystemEntry, corpus: Step) -> System:
    preset, settings = planner.preset(entry), job.speaker
    parts = {"speaker": "speaker", "listener": "listener"} | preset.parts
    tgen = parts["speaker"] == "tgen-speaker"
    if tgen:
        settings = settings.updated({"width": min(settings.width or _TGEN_WIDTH, _TGEN_WIDTH)})
        reranker = partial(objectives.listener, TGenListener, planner.pairs.name)
        planner.train(parts["rescorer"], reranker, planner.pairs, job.listener, "listener")
    build = partial(objectives.speaker, TGenSpeaker if tgen else AttributeSpeaker, corpus.name)
    parts["speaker"] = planner.train_speaker(entry, parts["speaker"], build, corpus, settings)
    if preset.method == "ensemble":
        planner.train(parts["rescorer"], build, corpus, settings, "speaker")
    system = planner.system(entry, parts)
    parse_setting(system.decode.distractor)
    return system


def _search(planner: Planner, entry: SystemEntry, system: System, corpus: Step) -> Search | None:
    floors = _FAITHFUL_FLOOR if system.decode.verify else None
    search = planner.search(entry, system, corpus, DevelopmentScorer, floors)
    for name in (*search.tune.metrics, *(search.tune.floors or ())) if search else ():
        if name in E2E_METRICS and (reason := unavailable(name)):
            raise Refused(f"cannot tune for this objective: {reason}")
    return search


def _prepare(data: Data, seed: int, results: Results, folder: Location) -> None:
    prepare(data, seed).save(folder)


def _mend(results: Results, folder: Location) -> None:
    corpus = Corpus.load(results["pairs"])
    mend(corpus, Ear(corpus.codec, load_trained(results["listener"]))).save(folder)
