"""Keep a student only if, on the development set, the cascade is as good as the full system."""

from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import Any

import torch
from pydantic import TypeAdapter

from raygen.errors import BadRow
from raygen.metrics import Evaluator
from raygen.storage.location import Location
from raygen.tasks.distillation import TRIAL_FILE, StudentTrial
from raygen.tasks.records.distillation.teaching import TunedSystem
from raygen.tasks.records.table.notation import Value
from raygen.tasks.records.training.corpus import Corpus
from raygen.tasks.records.writer import RecordWriter
from raygen.tasks.steps import SHARDS, Results
from raygen.tasks.task import Decoding
from raygen.tasks.writer import STUDENT, Outcome, Request

_DEVELOPMENT = TypeAdapter(list[tuple[dict[str, Value], list[str]]])  # each input with its texts


def write_development(corpus_step: str, results: Results, folder: Location) -> None:
    """As one shard, so that a worker runs the models and the driver need not hold them."""
    development = Corpus.load(results[corpus_step]).development_references()
    (folder / SHARDS / TRIAL_FILE).write_bytes(_DEVELOPMENT.dump_json(development))


def trial_runner(
    system: TunedSystem, student: str, results: Results, device: torch.device
) -> Callable[[bytes], bytes]:
    cascade = system.writer(results, device, student)
    alone = Decoding(cascade.settings.updated({"student": False}), cascade.method)
    full = RecordWriter(cascade.codec, cascade.parts, alone)
    return lambda shard: _trial(full, cascade, shard).model_dump_json().encode()


def _trial(full: RecordWriter, cascade: RecordWriter, shard: bytes) -> StudentTrial:
    requests, references = [], []
    for input, texts in _DEVELOPMENT.validate_json(shard):
        with suppress(BadRow):
            requests.append(full.request(input))
            references.append(texts)
    if not requests:
        return StudentTrial()
    before, after = _outcomes(full, requests), _outcomes(cascade, requests)
    with Evaluator(references, ["bleu"]) as evaluator:
        bleu = [evaluator.score(_texts(each))["bleu"] for each in (before, after)]
    return StudentTrial(
        share=fmean(each.written_by == STUDENT for each in after),
        bleu_change=bleu[1] - bleu[0],
        ok_change=_ok(after) - _ok(before),
    )


def _outcomes(writer: RecordWriter, requests: list[Request]) -> list[Outcome]:
    keys: list[Any] = list(dict.fromkeys(request.key for request in requests))
    drafts = dict(zip(keys, writer.decode(keys), strict=True))
    return [writer.realise(request, drafts[request.key][0]) for request in requests]


def _texts(outcomes: list[Outcome]) -> list[str]:
    return [each.generated_text or "" for each in outcomes]


def _ok(outcomes: list[Outcome]) -> int:
    return sum(each.status == "ok" for each in outcomes)
