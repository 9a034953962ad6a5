"""The steps of an entities job: pairs, and a speaker and a search for each system."""

from functools import partial
from typing import Any

from raygen.config import Data, Job, PartSettings, System, SystemEntry
from raygen.errors import Refused
from raygen.models import InjType, ListSeq2Seq, ListShape
from raygen.storage.location import Location
from raygen.tasks.entities.prepare import Corpus, prepare
from raygen.tasks.entities.scorer import DevelopmentScorer
from raygen.tasks.entities.voices import MARKERS, spell
from raygen.tasks.finetuning import fine_tuning
from raygen.tasks.objectives import Likelihood, model_class, schedule
from raygen.tasks.planning import SEARCH_KEYS, Planner, Preset, Settings
from raygen.tasks.steps import JobPlan, Results
from raygen.training import Objective, Schedule

_COMMON = SEARCH_KEYS | {"word_bonus", "no_repeat"}
SETTINGS = Settings(
    "entities", {"base": _COMMON, "distractor": _COMMON | {"alpha", "belief", "plausible"}}
)

_PUBLISHED: dict[str, Any] = {"mention_weight": 2.0, "nlu_weight": 2.0}
# Each part's model, and how its shape differs from the plain one.
_PARTS: dict[str, tuple[Any, dict[str, Any]]] = {
    "seq2seq": (ListSeq2Seq, {"attention": False}),
    "seqattn": (ListSeq2Seq, {}),
    "copynet": (ListSeq2Seq, {"copying": True}),
    "injtype": (InjType, _PUBLISHED),
    "injtype-no-mp": (InjType, _PUBLISHED | {"mention_weight": 0.0}),
    "injtype-no-nlu": (InjType, _PUBLISHED | {"nlu_weight": 0.0}),
    "speaker": (InjType, {"look_ahead": True}),
}
_PACED = {"beam_size": 4, "no_repeat": 3}
_PRESETS = {
    "default": Preset("base", decode=_PACED, space={"word_bonus": [0.0, 0.5, 1.0, 1.5, 1.75, 2.0]}),
    "base": Preset("base"),
    "greedy": Preset("base", fixed={"beam_size": 1}, tuned=False),
    "distractor": Preset(
        "distractor", decode=_PACED, space={"word_bonus": [0.5, 1.0, 1.5], "alpha": [0.2, 1.0]}
    ),
} | {
    # The paper decodes greedily.
    name: Preset("base", parts={"speaker": name}, decode={"beam_size": 1}, tuned=False)
    for name in _PARTS
    if name != "speaker"
}


def plan(job: Job) -> JobPlan:
    planner = Planner(job, SETTINGS, _PRESETS, _prepare, "entities", own_metrics=["placed"])
    planner.refuse_keys(
        "data", ["attributes", "copied", "paraphrased", "mend", "roles", "grounded"]
    )
    planner.refuse_keys("checker", ["model"])
    for section in ("listener", "extractor", "actor_critic"):
        planner.refuse_keys(section)

    def system(entry: SystemEntry) -> System:
        part = planner.preset(entry).parts.get("speaker", "speaker")
        build = partial(_speaker, part, planner.first.name)
        published = {} if part == "speaker" else {"class": None}
        name = planner.train_speaker(entry, part, build, planner.first, published)
        if part != "speaker" and planner.parts[name].settings.pretrained:
            raise Refused(f"systems: {part} is a model of its own, and cannot be pretrained")
        return planner.system(entry, {"speaker": name})

    systems = {entry.name: system(entry) for entry in job.systems}
    searches = planner.searches(systems, planner.first, DevelopmentScorer)
    default = next(name for name in ("default", *systems) if name in systems)
    return JobPlan(planner.first, planner.parts, systems, default, searches, {})


def _prepare(data: Data, seed: int, results: Results, folder: Location) -> None:
    prepare(data, seed).save(folder)


def _speaker(
    part: str, source: str, results: Results, settings: PartSettings
) -> tuple[Objective, Schedule]:
    corpus, (model, own) = Corpus.load(results[source]), _PARTS[part]
    codec = corpus.codec
    if settings.pretrained:
        spelled = partial(spell, codec)
        return fine_tuning(settings, MARKERS, corpus.training, corpus.validation, spelled)
    training, validation = (
        [(codec.encode(listed), tokens) for listed, tokens in pairs]
        for pairs in (corpus.training, corpus.validation)
    )
    if model is ListSeq2Seq:
        own = own | {"spoken_mentions": codec.spoken_mentions}
    else:
        # A loss that a preset leaves out on purpose stays out.
        weights = settings.model_dump(include=set(_PUBLISHED), exclude_none=True)
        own = own | {key: weight for key, weight in weights.items() if own.get(key) != 0}
    shape = ListShape(
        # The paper's systems know only an entity's type and its mention.
        features=codec.features if own.get("look_ahead") else codec.features[:2],
        vocabulary=len(codec.vocabulary),
        width=settings.width or (256 if len(training) >= 3000 else 128),
        dropout=0.3 if settings.dropout is None else settings.dropout,
        **own,
    )
    objective = Likelihood(
        model_class(settings, model)(shape), training, validation, per_token=True
    )
    return objective, schedule(len(training), settings, steps=3000, epochs=6)
