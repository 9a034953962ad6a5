"""The steps of a records job: pairs, listener, mended pairs, speaker, a search a system, and
the student.
"""

from functools import partial

from raygen.checkers.entailment import pin
from raygen.config import Job, System, SystemEntry
from raygen.decoding.options import Need
from raygen.methods import METHODS
from raygen.methods.base import Weighted
from raygen.models import AttributeListener, AttributeSpeaker, TGenListener, TGenSpeaker
from raygen.storage.location import Location
from raygen.tasks.planning import Planner, Preset, TaskType
from raygen.tasks.records.checking.checker import RecordChecker
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.distillation.plan import with_student
from raygen.tasks.records.distractors import parse_setting
from raygen.tasks.records.training import objectives
from raygen.tasks.records.training.corpus import Corpus
from raygen.tasks.records.training.mend import mend
from raygen.tasks.records.training.prepare import prepare
from raygen.tasks.records.writer import RecordWriter
from raygen.tasks.requirements import USUAL, Abilities
from raygen.tasks.steps import Compute, JobPlan, Results, Step, load_trained

_TGEN_WIDTH = 128
_OURS = {"class": None}
_FAITHFUL_FLOOR = {"faithful": 99.5}

_PRESETS = {
    "default": Preset(
        "reconstructor",
        decode={"verify": True, "consensus": 16},
        space={
            "lambda": [0.0, *Weighted.space["lambda"]],
            "length_penalty": [0.0, 0.5, 1.0],
            "consensus": [0, 16],
            "beam_size": [3, 10],
        },
    ),
    # TGen charges 100 for each disagreement, which is Eq. 1 at this λ.
    "tgen": Preset(
        "reconstructor",
        parts={"speaker": "tgen-speaker", "rescorer": "tgen-listener"},
        fixed={"lambda": 100 / 101},
        tuned=False,
    ),
}


def plan(job: Job) -> JobPlan:
    assert job.data is not None
    checker = pin(job.checker.model, english=True) if job.checker.model else None
    recipe = [{"checker": checker and checker.model_dump()}]
    planner = Planner(job, TASK, _PRESETS, partial(prepare, checker=checker), recipe=recipe)
    build = partial(objectives.listener, AttributeListener, planner.first.name)
    listener = planner.train("listener", build, [planner.first], "listener", _OURS)
    mended = Compute(name="mended", needs=(planner.first, listener), run=_mend)
    corpus = mended if job.data.mend else planner.first

    # The base speaker is compared with the reconstructor at that one's beam, unless it has its own.
    own = {entry.name: entry.decode.given() for entry in job.systems}
    follows = {"base": "reconstructor"} if own.get("base") == {} and "reconstructor" in own else {}
    parts = partial(_parts, job, planner, corpus)
    return with_student(job, planner, planner.plan(corpus, parts, floors=_floors, follows=follows))


TASK = TaskType(
    plan=plan,
    codec=Codec,
    corpus=Corpus,
    writer=RecordWriter,
    abilities=Abilities("records", USUAL | {Need.DISTRACTORS}),
    unused_keys={
        "data": ["exemplars"],
        "listener": ["pretrained"],
        "speaker": ["decoder", "mention_weight", "nlu_weight"],
        "student": ["pretrained", "class", "decoder", "mention_weight", "nlu_weight"],
        "extractor": (),
        "actor_critic": (),
    },
    protocol="e2e",
    own_metrics=("faithful", "coverage"),
    checker=RecordChecker,
)


def _parts(job: Job, planner: Planner, corpus: Step, entry: SystemEntry) -> dict[str, str]:
    preset, changes = planner.preset(entry), {}
    parts = {"speaker": "speaker", "listener": "listener"} | preset.parts
    needs = METHODS[preset.method].needs
    tgen = parts["speaker"] == "tgen-speaker"
    if tgen:
        changes = _OURS | {"width": min(job.speaker.width or _TGEN_WIDTH, _TGEN_WIDTH)}
        reranker = partial(objectives.listener, TGenListener, planner.first.name)
        planner.train(parts["rescorer"], reranker, [planner.first], "listener", _OURS)
    elif Need.LISTENER in needs and job.listener.class_:
        # It ranks the candidates; the verdicts stay with raygen's own listener.
        own = partial(objectives.listener, AttributeListener, planner.first.name)
        parts["rescorer"] = planner.train("own-listener", own, [planner.first], "listener").name
    build = partial(objectives.speaker, TGenSpeaker if tgen else AttributeSpeaker, corpus.name)
    parts["speaker"] = planner.train_speaker(entry, parts["speaker"], build, corpus, changes)
    if Need.SECOND_SPEAKER in needs:
        parts["rescorer"] = planner.train_speaker(entry, parts["rescorer"], build, corpus)
    parse_setting(job.decode.updated(entry.decode.given()).model_dump()["distractor"])
    return parts


def _floors(system: System) -> dict[str, float]:
    return _FAITHFUL_FLOOR if system.decode.verify else {}


def _mend(results: Results, folder: Location) -> None:
    corpus = Corpus.load(results["pairs"])
    mend(corpus, SlotClassifier(corpus.codec, load_trained(results["listener"]))).save(folder)
