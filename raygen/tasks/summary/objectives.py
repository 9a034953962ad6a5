"""What each part of the summary task is trained on, and at what size."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap

import torch

from raygen.config import Decode, PartSettings
from raygen.decoding.texts import Search, Source
from raygen.models import FINE_TUNED, Abstractor, Extractor, TextShape
from raygen.tasks.finetuning import fine_tuning
from raygen.tasks.objectives import Likelihood, Pair, model_of, schedule
from raygen.tasks.steps import Results, load_trained
from raygen.tasks.summary.actor_critic import ActorCritic
from raygen.tasks.summary.prepare import Corpus
from raygen.tasks.summary.speaker import MARKERS, Extracted, spell
from raygen.tasks.summary.writer import SummaryWriter
from raygen.training import Objective, Schedule

CORPUS = "pairs"
LABELLED = "labelled-extractor"

_DOCUMENTS_PER_BATCH = 32
_GREEDY = Decode(no_repeat=3)


def abstractor(
    results: Results, settings: PartSettings, *, reverse: bool = False
) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[CORPUS])
    sentences, held_out = (
        [(pair[1], pair[0]) if reverse else pair for each in examples for pair in each.pairs()]
        for examples in (corpus.training, corpus.validation)
    )
    if settings.pretrained:
        return fine_tuning(settings, MARKERS, sentences, held_out, spell)
    model = model_of(settings, Abstractor, _shape(corpus, settings))
    training, validation = (
        [(source, tokens) for source, tokens in starmap(corpus.codec.encode, pairs)]
        for pairs in (sentences, held_out)
    )
    objective = Likelihood(model, training, validation, per_token=True, length=_words)
    return objective, schedule(len(training), settings, steps=3000, epochs=3)


def extractor(results: Results, settings: PartSettings) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[CORPUS])
    training, validation = (
        [(corpus.codec.document(each.sentences), tuple(each.labels)) for each in examples]
        for examples in (corpus.training, corpus.validation)
    )
    model = Extractor(_shape(corpus, settings))
    objective = Likelihood(model, training, validation, per_token=True, length=_sentences)
    return objective, _by_documents(corpus, settings, epochs=2, learning_rate=0.003)


def actor_critic(results: Results, settings: PartSettings) -> tuple[Objective, Schedule]:
    corpus = Corpus.load(results[CORPUS])
    abstractor = load_trained(results["speaker"])
    adapter = SummaryWriter.adapters[getattr(abstractor, "kind", None) == FINE_TUNED]

    def rewrite(extracts: Sequence[Sequence[str]], device: torch.device) -> list[list[str]]:
        speaker = adapter(abstractor.to(device), _GREEDY, device, corpus.codec)
        sources = [Source(Extracted(*each)) for extract in extracts for each in enumerate(extract)]
        found = iter(speaker.generate(sources, Search(beam_size=1)))
        return [[next(found)[0].text for _ in extract] for extract in extracts]

    training, validation = (
        [(corpus.codec.document(each.sentences), each) for each in examples]
        for examples in (corpus.training, corpus.validation)
    )
    objective = ActorCritic(load_trained(results[LABELLED]), training, validation, rewrite)
    return objective, _by_documents(corpus, settings, epochs=1, learning_rate=0.0005)


def _words(pair: Pair) -> int:
    return max(map(len, pair))


def _sentences(pair: Pair) -> int:
    return len(pair[0].lengths)


def _by_documents(
    corpus: Corpus, settings: PartSettings, *, epochs: int, learning_rate: float
) -> Schedule:
    batch_size = settings.batch_size or min(_DOCUMENTS_PER_BATCH, len(corpus.training) // 8 + 1)
    sized = settings.updated({"batch_size": batch_size})
    usual = schedule(len(corpus.training), sized, steps=500, epochs=epochs)
    return replace(usual, learning_rate=settings.learning_rate or learning_rate)


def _shape(corpus: Corpus, settings: PartSettings) -> TextShape:
    dropout = 0.1 if len(corpus.training) >= 10000 else 0.3
    return TextShape(corpus.codec.size, **settings.sizes(width=128, dropout=dropout))
