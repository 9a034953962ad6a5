"""Score a system's settings on the development set, decoding only when more than λ changes."""

from collections.abc import Sequence

import torch

from raygen.config import Decode, System
from raygen.metrics import Evaluator
from raygen.tasks.parts import Parts
from raygen.tasks.steps import Results
from raygen.tasks.summary.prepare import Corpus
from raygen.tasks.summary.rewriter import Pool
from raygen.tasks.summary.writer import SummaryWriter
from raygen.tasks.writer import Request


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
        self._codec, self._system = corpus.codec, system
        self._parts = Parts.trained(system, results, device)
        self._documents = [example.sentences for example in corpus.validation]
        references = [["\n".join(example.summary)] for example in corpus.validation]
        self._evaluator = Evaluator(references, metrics, "summary")
        self._searched: Decode | None = None
        self._extracts: dict[int | None, list[list[int]]] = {}  # by the number asked for
        self._pools: list[list[Pool]] = []

    def __call__(self, decode: Decode) -> dict[str, float]:
        return self._evaluator.score(self.texts(decode))

    def texts(self, decode: Decode) -> list[str]:
        system = self._system.model_copy(update={"decode": decode})
        writer = SummaryWriter(self._codec, system, self._parts)
        if decode.sentences not in self._extracts:
            self._extracts[decode.sentences] = writer.extract(self._documents)
        extracts, searched = self._extracts[decode.sentences], decode.updated({"lambda": 0})
        if self._searched is None or searched.model_dump() != self._searched.model_dump():
            self._pools, self._searched = writer.propose(self._documents, extracts), searched
        requests = (Request(None, [document, False]) for document in self._documents)
        outcomes = map(writer.render, requests, map(writer.draft, extracts, self._pools))
        return [outcome.generated_text or "" for outcome in outcomes]

    def close(self) -> None:
        self._evaluator.close()
