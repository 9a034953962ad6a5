"""Keep a student only if, on the development set, the cascade is as good as the full system."""

from contextlib import suppress
from statistics import fmean
from typing import Any

import torch

from raygen.errors import BadRow
from raygen.metrics import Evaluator
from raygen.storage.location import Location
from raygen.tasks.distillation import TRIAL_FILE, StudentTrial
from raygen.tasks.records.distillation.teaching import TunedSystem
from raygen.tasks.records.training.corpus import Corpus
from raygen.tasks.records.writer import RecordWriter
from raygen.tasks.steps import Results
from raygen.tasks.writer import STUDENT, Outcome, Request


def run_trial(system: TunedSystem, student: str, results: Results, folder: Location) -> None:
    cpu = torch.device("cpu")
    full, cascade = system.writer(results, cpu), system.writer(results, cpu, student)
    requests, references = [], []
    for input, texts in Corpus.load(results[system.corpus]).development_references():
        with suppress(BadRow):
            requests.append(full.request(input))
            references.append(texts)
    trial = StudentTrial()
    if requests:
        before, after = _outcomes(full, requests), _outcomes(cascade, requests)
        with Evaluator(references, ["bleu"]) as evaluator:
            bleu = [evaluator.score(_texts(each))["bleu"] for each in (before, after)]
        trial = StudentTrial(
            share=fmean(each.written_by == STUDENT for each in after),
            bleu_change=bleu[1] - bleu[0],
            ok_change=_ok(after) - _ok(before),
        )
    (folder / TRIAL_FILE).write_json(trial.model_dump())


def _outcomes(writer: RecordWriter, requests: list[Request]) -> list[Outcome]:
    keys: list[Any] = list(dict.fromkeys(request.key for request in requests))
    drafts = dict(zip(keys, writer.decode(keys), strict=True))
    return [writer.realise(request, drafts[request.key][0]) for request in requests]


def _texts(outcomes: list[Outcome]) -> list[str]:
    return [each.generated_text or "" for each in outcomes]


def _ok(outcomes: list[Outcome]) -> int:
    return sum(each.status == "ok" for each in outcomes)
