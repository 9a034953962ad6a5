"""The steps of an entities job: pairs, and the parts and a search for each system."""

from dataclasses import replace
from functools import partial
from typing import Any

from raygen.config import Job, PartSettings, SystemEntry
from raygen.decoding.options import Need
from raygen.errors import Refused
from raygen.models import InjType, ListListener, ListSeq2Seq, ListShape
from raygen.tasks.entities.codec import Codec
from raygen.tasks.entities.prepare import Corpus, prepare
from raygen.tasks.entities.speaker import MARKERS, spell
from raygen.tasks.entities.writer import EntityWriter
from raygen.tasks.finetuning import fine_tuning
from raygen.tasks.objectives import Likelihood, Pair, model_of, schedule
from raygen.tasks.planning import Planner, Preset, TaskType
from raygen.tasks.requirements import USUAL, Abilities
from raygen.tasks.steps import JobPlan, Results
from raygen.training import Objective, Schedule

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
_SEARCH = {"beam_size": 4, "no_repeat": 3, "exemplar_bonus": 8.0}
_PRESETS = {
    "default": Preset(
        "base", decode=_SEARCH, space={"word_bonus": [0.0, 0.5, 1.0, 1.25, 1.5, 2.0]}
    ),
    "base": Preset("base"),
    "distractor": Preset(
        "distractor", decode=_SEARCH, space={"word_bonus": [0.5, 1.0, 1.5], "alpha": [0.2, 1.0]}
    ),
} | {
    # The paper decodes greedily.
    name: Preset("base", parts={"speaker": name}, decode={"beam_size": 1}, tuned=False)
    for name in _PARTS
    if name != "speaker"
}


def plan(job: Job) -> JobPlan:
    assert job.data is not None
    asked = [job.decode.given(), job.tune.space or {}, *(s.decode.given() for s in job.systems)]
    if not job.data.exemplars and any(each.get("exemplar_bonus") for each in asked):
        raise Refused("exemplar_bonus has no effect with `data.exemplars: 0`")
    # With this recipe, no step is reused from a run that had neither exemplars nor maxout.
    planner = Planner(job, TASK, _PRESETS, prepare, recipe=[{"exemplars": job.data.exemplars}])
    corpus = planner.first

    def parts_of(entry: SystemEntry) -> dict[str, str]:
        parts = {"speaker": "speaker"} | planner.preset(entry).parts
        kind = parts["speaker"]
        build = partial(_speaker, kind, corpus.name)
        published = {} if kind == "speaker" else {"class": None}
        for role in [role for role in parts if role != "listener"]:
            parts[role] = planner.train_speaker(entry, parts[role], build, corpus, published)
        if kind != "speaker" and planner.parts[parts["speaker"]].settings.pretrained:
            raise Refused(f"systems: {kind} is a model of its own, and cannot be pretrained")
        if "listener" in parts:
            planner.train("listener", partial(_listener, corpus.name), [corpus], "listener")
        return parts

    return planner.plan(corpus, parts_of, defaults=["default"])


TASK = TaskType(
    plan=plan,
    codec=Codec,
    corpus=Corpus,
    writer=EntityWriter,
    abilities=Abilities("entities", USUAL | {Need.EXEMPLARS}),
    unused_keys={
        "data": ["attributes", "copied", "paraphrased", "mend", "roles", "grounded"],
        "listener": ["pretrained", "decoder", *_PUBLISHED],
        "checker": ["model"],
        "student": (),
        "extractor": (),
        "actor_critic": (),
    },
    template="default",
    protocol="entities",
    own_metrics=["placed"],
)


def _speaker(
    part: str, source: str, results: Results, settings: PartSettings
) -> tuple[Objective, Schedule]:
    corpus, (model, own) = Corpus.load(results[source]), _PARTS[part]
    codec = corpus.codec
    if settings.pretrained:
        spelled = partial(spell, codec)
        return fine_tuning(settings, MARKERS, corpus.training, corpus.validation, spelled)
    training, validation = _encoded(corpus)
    if model is ListSeq2Seq:
        own = own | {"spoken_mentions": codec.spoken_mentions}
    else:
        # A loss that a preset leaves out on purpose stays out.
        weights = settings.model_dump(include=set(_PUBLISHED), exclude_none=True)
        own = own | {key: weight for key, weight in weights.items() if own.get(key) != 0}
    # The paper's systems know only an entity's type and its mention.
    features = codec.features if own.get("look_ahead") else codec.features[:2]
    sizes = settings.sizes(width=256 if len(training) >= 20000 else 128, dropout=0.3)
    own = own | settings.model_dump(include={"decoder"}, exclude_none=True)
    shape = ListShape(features, len(codec.vocabulary), maxout=True, **sizes, **own)
    objective = Likelihood(model_of(settings, model, shape), training, validation, per_token=True)
    usual = schedule(len(training), settings, steps=3000, epochs=6)
    learning_rate = settings.learning_rate or 0.005
    return objective, replace(usual, learning_rate=learning_rate, weight_decay=0.1)


def _listener(source: str, results: Results, settings: PartSettings) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[source])
    training, validation = _encoded(corpus)
    sizes = settings.sizes(width=64, dropout=0.3)
    shape = ListShape(corpus.codec.features[:2], len(corpus.codec.vocabulary), **sizes)
    objective = Likelihood(model_of(settings, ListListener, shape), training, validation)
    return objective, schedule(len(training), settings, steps=2000, epochs=3)


def _encoded(corpus: Corpus) -> list[list[Pair]]:
    return [
        [(corpus.codec.encode(listed), tokens) for listed, tokens in pairs]
        for pairs in (corpus.training, corpus.validation)
    ]
