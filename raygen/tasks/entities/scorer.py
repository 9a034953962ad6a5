"""Score a system's settings on the development set."""

from collections.abc import Sequence

import torch

from raygen.config import Decode, System
from raygen.metrics import Evaluator
from raygen.tasks.entities.prepare import Corpus
from raygen.tasks.entities.protocol import as_scored, placed
from raygen.tasks.entities.writer import EntityWriter
from raygen.tasks.parts import Parts
from raygen.tasks.steps import Results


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
        self._lists = [listed for listed, _ in corpus.references]
        self._mentions = [[mention for mention, _ in listed] for listed in self._lists]
        references = [
            [as_scored(mentions, text) for text in texts]
            for mentions, (_, texts) in zip(self._mentions, corpus.references, strict=True)
        ]
        self._evaluator = Evaluator(references, [m for m in metrics if m != "placed"], "entities")

    def __call__(self, decode: Decode) -> dict[str, float]:
        system = self._system.model_copy(update={"decode": decode})
        writer = EntityWriter(self._codec, system, self._parts)
        requests = [writer.request(listed) for listed in self._lists]
        drafts = writer.decode([request.key for request in requests])
        texts = [outcome.generated_text or "" for outcome in map(writer.render, requests, drafts)]
        scores = self._evaluator.score(list(map(as_scored, self._mentions, texts)))
        return scores | {"placed": placed(self._mentions, texts)}
