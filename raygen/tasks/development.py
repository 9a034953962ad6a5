"""Score a system's settings on the development set, searching only when more than λ changes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from raygen.config import Decode, System
from raygen.decoding.texts import Segments
from raygen.errors import BadRow, Failed
from raygen.metrics import Evaluator
from raygen.tasks.parts import Parts
from raygen.tasks.steps import PART_FILE, Results, load_trained
from raygen.tasks.task import Decoding, TrainedWriter

if TYPE_CHECKING:
    from raygen.tasks.planning import TaskType


class DevelopmentScorer:
    def __init__(
        self,
        task: "TaskType",
        corpus_step: str,
        system: System,
        metrics: Sequence[str],
        results: Results,
        device: torch.device,
    ) -> None:
        corpus = task.corpus.load(results[corpus_step])
        self._task, self._codec, self._method = task, corpus.codec, system.method
        kinds = {n: (results[n] / PART_FILE).read_json()["kind"] for n in system.parts.values()}
        self._parts = Parts(system, kinds, lambda name: load_trained(results[name]), device)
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
        usual = [name for name in metrics if name not in task.own_metrics]
        self._evaluator = Evaluator(references, usual, task.protocol)
        self._searched_with: dict[str, Any] | None = None
        self._found: list[Segments] = []

    def __call__(self, decode: Decode) -> dict[str, float]:
        writer = self._writer(decode)
        requests = list(map(writer.request, self._inputs))
        keys = list(dict.fromkeys(request.key for request in requests))
        if (settings := decode.model_dump() | {"lambda": 0}) != self._searched_with:
            self._found = writer.generator.search(writer.sources(keys))
            self._searched_with = settings
        texts = dict(zip(keys, writer.generator.select(self._found), strict=True))
        outcomes = [writer.realise(request, texts[request.key][0]) for request in requests]
        scored = map(writer.as_scored, requests, (each.generated_text or "" for each in outcomes))
        return self._evaluator.score(list(scored)) | writer.own_scores(requests, outcomes)

    def close(self) -> None:
        self._evaluator.close()

    def _writer(self, decode: Decode) -> TrainedWriter:
        decoding = Decoding(decode, decode.method(self._method))
        writer = self._task.writer(self._codec, self._parts, decoding)
        if not self._task.tunes_with_check:
            writer.checker = None
        return writer
