"""The steps of a summary job: alignment, the abstractor, the extractor twice, and searches."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from raygen.checkers.entailment import pin
from raygen.config import Job, SystemEntry
from raygen.decoding.options import Need
from raygen.tasks.planning import Planner, Preset, TaskType
from raygen.tasks.requirements import USUAL, Abilities
from raygen.tasks.steps import Compute, JobPlan, Map
from raygen.tasks.summary import objectives
from raygen.tasks.summary.codec import Codec
from raygen.tasks.summary.objectives import CORPUS, LABELLED
from raygen.tasks.summary.prepare import Corpus, align_shard, gather, read_documents
from raygen.tasks.summary.writer import UNCHECKED, SummaryWriter

log = logging.getLogger(__name__)

_EXTRACTS = {"extractor": "extractor"}
_REWRITES = _EXTRACTS | {"speaker": "speaker"}
_PUBLISHED = {"beam_size": 5, "diversity": 1.0, "no_repeat": 3, "length_penalty": 1.0}
_BEAMS: dict[str, Any] = {"beam_size": [3, 5]}
_LAMBDAS: list[Any] = [0.05, 0.1, 0.2, 0.4, 0.8]
_PRESETS = {
    "default": Preset(
        "reconstructor", _REWRITES, _PUBLISHED, space=_BEAMS | {"lambda": [0.0, *_LAMBDAS]}
    ),
    "lead3": Preset("base", {}, {"sentences": 3}, tuned=False),
    "inputs": Preset("base", _EXTRACTS, tuned=False),
    "base": Preset("base", _REWRITES, _PUBLISHED, space=_BEAMS),
    "base-no-rl": Preset(
        "base", _REWRITES | {"extractor": LABELLED}, _PUBLISHED, space={"sentences": [3, 4, 5]}
    ),
    "ensemble": Preset("ensemble", _REWRITES, _PUBLISHED, space=_BEAMS | {"lambda": _LAMBDAS}),
    "reconstructor": Preset(
        "reconstructor", _REWRITES, _PUBLISHED, space=_BEAMS | {"lambda": _LAMBDAS}
    ),
    "distractor": Preset(
        "distractor",
        _REWRITES,
        _PUBLISHED | {"belief": "uniform"},
        space=_BEAMS | {"alpha": [0.2, 0.5]},
    ),
}


def plan(job: Job) -> JobPlan:
    assert job.data is not None
    default = replace(_PRESETS["default"], decode=_PUBLISHED | {"verify": job.data.grounded})
    presets = _PRESETS | {"default": default}
    planner = Planner(job, TASK, presets, read_documents, first="documents")
    if not job.data.grounded:
        log.warning(UNCHECKED)
    checker = pin(job.checker.model, english=True) if job.checker.model else None
    aligned = Map(
        name="aligned", needs=(planner.first,), mapper=lambda results, device: align_shard
    )
    corpus = Compute(
        name=CORPUS,
        needs=(aligned,),
        recipe=checker and checker.model_dump(),
        run=partial(gather, job.data, checker, aligned.name),
    )

    def train(name: str) -> None:
        if name == LABELLED:
            planner.train(name, objectives.extractor, [corpus], "extractor")
        elif name == "extractor":
            train(LABELLED)
            train("speaker")
            needs = [corpus, planner.parts[LABELLED], planner.parts["speaker"]]
            planner.train(name, objectives.actor_critic, needs, "actor_critic")
        elif name == "listener":
            planner.train(name, partial(objectives.abstractor, reverse=True), [corpus], "listener")
        else:
            planner.train(name, objectives.abstractor, [corpus], "speaker")

    def parts_of(entry: SystemEntry) -> dict[str, str]:
        parts = dict(planner.preset(entry).parts)
        if parts and not any("speaker" in planner.preset(each).parts for each in job.systems):
            parts["extractor"] = LABELLED  # actor-critic would need an abstractor
        for role in sorted(parts, key=lambda role: role != "speaker"):
            if role == "speaker":
                parts[role] = planner.train_speaker(entry, role, objectives.abstractor, corpus)
            else:
                train(parts[role])
        return parts

    return planner.plan(corpus, parts_of, defaults=["default", "reconstructor", "base"])


TASK = TaskType(
    plan=plan,
    codec=Codec,
    corpus=Corpus,
    writer=SummaryWriter,
    abilities=Abilities("summaries", USUAL | {Need.EXTRACTOR}),
    unused_keys={
        "data": ["attributes", "copied", "paraphrased", "mend", "roles", "exemplars"],
        "speaker": ["decoder", "mention_weight", "nlu_weight"],
        "actor_critic": ["width", "dropout", "pretrained", "class"],
        "student": (),
        "extractor": ["pretrained", "class"],
    },
    protocol="summary",
    objective="rouge_l",
    tunes_with_check=False,  # the entailment model would cost many times what the search does
)
