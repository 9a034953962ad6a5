"""The student's training pairs: the tuned system's own flawless texts."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass

import torch

from raygen.config import PartSettings, System
from raygen.decoding.texts import Source
from raygen.models import Student, StudentShape
from raygen.storage.location import Location
from raygen.tasks.objectives import Likelihood, schedule
from raygen.tasks.parts import Parts
from raygen.tasks.records.distillation.inputs import choose_records
from raygen.tasks.records.training.corpus import Corpus, Pair
from raygen.tasks.records.writer import RecordWriter
from raygen.tasks.steps import SHARDS, Results, tuned
from raygen.tasks.task import Decoding
from raygen.training import Objective, Schedule

_SHARD_RECORDS = 250
_VALIDATION_PAIRS = 200
_STEPS = 4000


@dataclass(frozen=True)
class TunedSystem:
    """How to rebuild the system from the results of a job's steps."""

    system: System  # before tuning
    corpus: str  # the name of a step, as the next is
    search: str | None

    def writer(
        self, results: Results, device: torch.device, student: str | None = None
    ) -> RecordWriter:
        system = tuned(self.system, results[self.search]) if self.search else self.system
        system = system.with_student(student)
        decoding = Decoding(system.decode, system.decode.method(system.method))
        codec = Corpus.load(results[self.corpus]).codec
        return RecordWriter(codec, Parts.trained(system, results, device), decoding)


def write_records(corpus_step: str, seed: int, results: Results, folder: Location) -> None:
    corpus = Corpus.load(results[corpus_step])
    training = [pair.facts for pair in corpus.training]
    records = choose_records(corpus.codec.table, training, random.Random(seed))
    for start in range(0, len(records), _SHARD_RECORDS):
        (folder / SHARDS / f"{start:06}.json").write_json(records[start : start + _SHARD_RECORDS])


def text_writer(
    system: TunedSystem, results: Results, device: torch.device
) -> Callable[[bytes], bytes]:
    """Turns a shard of records into the facts and the words of each segment of their texts."""
    writer = system.writer(results, device)

    def write(shard: bytes) -> bytes:
        drafts = writer.decode([Source(tuple(facts)) for facts in json.loads(shard)])
        segments = [segment for texts in drafts for segment in texts[0].segments]
        # Training needs some pairs even from a system that always fails. The trial then drops it.
        taught = [each for each in segments if each.is_flawless] or segments
        return json.dumps([(each.source.input, each.words) for each in taught]).encode()

    return write


def objective(
    corpus_step: str, texts_step: str, results: Results, settings: PartSettings
) -> tuple[Objective, Schedule]:
    codec = Corpus.load(results[corpus_step]).codec
    shards = sorted((results[texts_step] / SHARDS).children(), key=lambda file: file.name)
    texts = {tuple(facts): words for shard in shards for facts, words in shard.read_json()}
    used = {word for words in texts.values() for word in words}
    codec = codec.updated(words=sorted(used.difference(codec.updated(words=[]).vocabulary)))
    pairs = [Pair(facts, codec.tokens(words)) for facts, words in texts.items()]

    # The student is to copy its system exactly, so it has no dropout and nothing is held out.
    assert settings.width
    sizes = settings.sizes(width=settings.width, dropout=0.0)
    shape = StudentShape(codec.table.classes, len(codec.vocabulary), **sizes, words=codec.words)
    validation = pairs[:: max(len(pairs) // _VALIDATION_PAIRS, 1)]
    likelihood = Likelihood(Student(shape), pairs, validation, per_token=True)
    return likelihood, schedule(len(pairs), settings, steps=_STEPS, epochs=1)
