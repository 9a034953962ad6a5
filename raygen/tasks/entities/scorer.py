"""Score a system's settings on the development set."""

from collections.abc import Sequence

import torch

from raygen.config import Decode, System
from raygen.metrics import Evaluator
from raygen.tasks.entities.prepare import Corpus
from raygen.tasks.entities.protocol import as_scored, placed
from raygen.tasks.entities.writer import EntityWriter
from raygen.tasks.steps import Results, load_trained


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
        self._codec, self._system, self._device = corpus.codec, system, device
        self._speaker = load_trained(results[system.parts["speaker"]]).to(device)
        self._lists = [listed for listed, _ in corpus.references]
        self._mentions = [[mention for mention, _ in listed] for listed in self._lists]
        references = [
            [as_scored(mentions, text) for text in texts]
            for mentions, (_, texts) in zip(self._mentions, corpus.references, strict=True)
        ]
        self._evaluator = Evaluator(references, [m for m in metrics if m != "placed"], "entities")

    def __call__(self, decode: Decode) -> dict[str, float]:
        system = self._system.model_copy(update={"decode": decode})
        writer = EntityWriter(self._codec, system, lambda _: self._speaker, self._device)
        requests = [writer.request(listed) for listed in self._lists]
        drafts = writer.decode([request.key for request in requests])
        texts = [outcome.generated_text or "" for outcome in map(writer.render, requests, drafts)]
        scores = self._evaluator.score(list(map(as_scored, self._mentions, texts)))
        return scores | {"placed": placed(self._mentions, texts)}
