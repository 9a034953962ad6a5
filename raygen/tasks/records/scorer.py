"""Score a system's settings on the development set, decoding only when more than λ changes."""

from collections.abc import Sequence
from statistics import fmean

import torch

from raygen.config import Decode, System
from raygen.errors import BadRow, Failed
from raygen.metrics import E2E_METRICS, Evaluator
from raygen.tasks.parts import Parts
from raygen.tasks.records.composer import Outline, choose
from raygen.tasks.records.training.corpus import Corpus
from raygen.tasks.records.writer import RecordWriter
from raygen.tasks.steps import Results
from raygen.tasks.writer import Request

# By the fact check, in percent: rows with no fault, and facts that are stated.
FACT_METRICS = ("faithful", "coverage")


class DevelopmentScorer:
    def __init__(
        self,
        source: str,
        system: System,
        metrics: Sequence[str],
        results: Results,
        device: torch.device,
    ) -> None:
        corpus = Corpus.load(results[source])
        self._codec = corpus.codec
        self._system = system
        self._parts = Parts.trained(system, results, device)
        self._records, references, fault = [], [], ""
        for values, texts in corpus.references:
            try:
                stated = self._codec.to_state(values)
                self._codec.encode(stated)
            except BadRow as error:  # it would be an error under any settings
                fault = str(error)
                continue
            self._records.append(stated)
            references.append(texts)
        if not references:
            raise Failed(f"no development input can be written: {fault}")
        self._evaluator = Evaluator(references, [name for name in metrics if name in E2E_METRICS])
        self._searched: Decode | None = None
        self._requests: list[Request] = []
        self._outlines: list[Outline] = []

    def __call__(self, decode: Decode) -> dict[str, float]:
        self._search(decode.updated({"lambda": 0}))
        codec, texts, sound = self._codec, [], []
        facts = unstated = 0
        for request, outline in zip(self._requests, self._outlines, strict=True):
            brief, fillers = request.content
            best = choose(codec, brief.facts, outline, self._system.method, decode)[0]
            texts.append(codec.text(best.words, dict(fillers)))
            sound.append(best.is_faithful)
            facts += len(codec.table.stated(brief.facts))
            unstated += len(best.verdict.missing) + len(best.verdict.wrong)
        by_check = {"faithful": 100 * fmean(sound), "coverage": 100 * (1 - unstated / facts)}
        return self._evaluator.score(texts) | by_check

    def close(self) -> None:
        self._evaluator.close()

    def _search(self, decode: Decode) -> None:
        if self._searched is not None and decode.model_dump() == self._searched.model_dump():
            return
        system = self._system.model_copy(update={"decode": decode})
        writer = RecordWriter(self._codec, system, self._parts)
        requests = [writer.request(values, {}) for values in self._records]
        briefs = [request.content[0] for request in requests]
        distinct = list(dict.fromkeys(briefs))
        outlines = dict(zip(distinct, writer.composer.search(distinct), strict=True))
        self._outlines = [outlines[brief] for brief in briefs]
        self._requests, self._searched = requests, decode
