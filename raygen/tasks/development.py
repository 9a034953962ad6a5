"""Score a system's settings on the development set, searching only when more than λ changes."""

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from raygen.config import Decode, System, Tune
from raygen.decoding.texts import Segments
from raygen.errors import BadRow, Failed
from raygen.metrics import Evaluator
from raygen.metrics.bootstrap import draws, resampled_scores
from raygen.metrics.objective import RESAMPLES
from raygen.tasks.parts import Parts
from raygen.tasks.steps import Measured, Results
from raygen.tasks.task import Decoding, TrainedWriter
from raygen.tasks.writer import Outcome, Request

if TYPE_CHECKING:
    from raygen.tasks.planning import TaskType

FLUENCY = "fluency"  # a metric of every task

_JUDGED_TEXTS = 100  # since the judge costs ten times what a small speaker does


class DevelopmentScorer:
    def __init__(
        self,
        task: "TaskType",
        corpus_step: str,
        system: System,
        tune: Tune,
        results: Results,
        device: torch.device,
    ) -> None:
        corpus = task.corpus.load(results[corpus_step])
        self._task, self._codec, self._method = task, corpus.codec, system.method
        self._parts = Parts.trained(system, results, device)
        writer = self._writer(system.decode)
        self._inputs, references, fault = [], [], ""
        for input, texts in corpus.development_references():
            try:
                request = writer.request(input)
            except BadRow as error:  # it would be an error under any settings
                fault = str(error)
                continue
            self._inputs.append(input)
            references.append([writer.as_scored(request, text) for text in texts])
        if not references:
            raise Failed(f"no development input can be written: {fault}")
        self._objective, metrics = tune.metrics, [*tune.metrics, *(tune.floors or ())]
        usual = [name for name in metrics if name not in (*task.own_metrics, FLUENCY)]
        self._evaluator = Evaluator(references, usual, task.protocol)
        self._judge = None
        if FLUENCY in metrics:
            from raygen.tasks.fluency import FluencyJudge, find_judge  # it imports transformers

            self._judge = FluencyJudge(find_judge(tune.judge), device)
        self._searched_with: dict[str, Any] | None = None
        self._found: list[Segments] = []
        self._cost = (0.0, 0.0)
        self._parts.load()  # so that the first trial is not timed as slower

    def __call__(self, decode: Decode) -> Measured:
        writer, began = self._writer(decode), time.perf_counter()
        requests = list(map(writer.request, self._inputs))
        keys = list(dict.fromkeys(request.key for request in requests))
        settings = decode.model_dump() | {"lambda": 0}
        if is_new := settings != self._searched_with:
            self._found = writer.generator.search(writer.sources(keys))
            self._searched_with = settings
        texts = dict(zip(keys, writer.generator.select(self._found), strict=True))
        outcomes = [writer.realise(request, texts[request.key][0]) for request in requests]
        if is_new:  # every λ of one search has the same cost
            steps = writer.speaker.steps if "speaker" in self._parts else 0
            self._cost = steps / len(keys), len(keys) / (time.perf_counter() - began)
        return Measured(*self._scores(writer, requests, outcomes), *self._cost)

    def _scores(
        self, writer: TrainedWriter, requests: Sequence[Request], outcomes: Sequence[Outcome]
    ) -> tuple[dict[str, float], dict[str, list[float]]]:
        written = [each.generated_text or "" for each in outcomes]
        texts = list(map(writer.as_scored, requests, written))
        scores = self._evaluator.score(texts) | writer.own_scores(requests, outcomes)
        resampled = self._evaluator.resampled(texts)
        if judge := self._judge:
            statistics = judge.statistics(written[:: math.ceil(len(written) / _JUDGED_TEXTS)])
            resampled[FLUENCY] = resampled_scores(judge.score, statistics, RESAMPLES)
            scores[FLUENCY] = resampled[FLUENCY][0]
        if not resampled.keys() >= set(self._objective):
            resampled |= _own_resampled(writer, requests, outcomes)
        return scores, {name: resampled[name] for name in self._objective}

    def close(self) -> None:
        self._evaluator.close()

    def _writer(self, decode: Decode) -> TrainedWriter:
        decoding = Decoding(decode, decode.method(self._method))
        writer = self._task.writer(self._codec, self._parts, decoding)
        if not self._task.tunes_with_check:
            writer.checker = None
        return writer


def _own_resampled(
    writer: TrainedWriter, requests: Sequence[Request], outcomes: Sequence[Outcome]
) -> dict[str, list[float]]:
    """As `Evaluator.resampled`, for the task's own metrics."""
    scores = []
    for times in draws(len(requests), RESAMPLES):
        rows = np.arange(len(times)).repeat(times).tolist()
        scores.append(writer.own_scores([requests[r] for r in rows], [outcomes[r] for r in rows]))
    return {name: [each[name] for each in scores] for name in scores[0]}
