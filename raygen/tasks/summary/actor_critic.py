"""The extractor's second stage: advantage actor-critic through a frozen abstractor.

The reward for a step is the ROUGE-L F1 of its rewritten sentence against the reference sentence at
that position. The reward for stopping is the ROUGE-1 F1 of the whole summary.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import torch
from rapidfuzz.distance import LCSseq
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.models.extractor import Document, Extractor
from raygen.tasks.summary.prepare import Example
from raygen.tasks.summary.sentences import content

_DISCOUNT = 0.95
_CRITIC_WEIGHT = 0.5

Words = Sequence[str]
Rewrite = Callable[[Sequence[Sequence[str]], torch.device], list[list[str]]]


@dataclass
class ActorCritic:
    model: Extractor
    training: Sequence[tuple[Document, Example]]
    validation: Sequence[tuple[Document, Example]]
    rewrite: Rewrite  # rewrites each sentence of each extract

    def length(self, example: tuple[Document, Example]) -> int:
        return len(example[0].lengths)

    def loss(
        self, examples: Sequence[tuple[Document, Example]], device: torch.device
    ) -> tuple[Tensor, int]:
        """In validation, the loss is the negative ROUGE-1 of the extractor's greedy choice."""
        documents = [document for document, _ in examples]
        if not self.model.training:
            earned = self._rewards(examples, self.model.extract(documents), device)
            return torch.tensor(-sum(each[-1] for each in earned), device=device), len(examples)

        episodes = self.model.point(documents, lambda _, scores: scores.exp().multinomial(1)[:, 0])
        earned = self._rewards(examples, episodes.extracts(), device)
        returns = pad_sequence(list(map(discounted, earned)), batch_first=True).to(device)
        _, logprobs, values, returns = (each[episodes.taken] for each in (*episodes[:3], returns))
        returns = (returns - returns.mean()) / (returns.std() + 1e-6)
        advantages = returns - values
        losses = -logprobs * advantages.detach() + _CRITIC_WEIGHT * advantages.square()
        return losses.sum(), len(losses)

    def _rewards(
        self,
        examples: Sequence[tuple[Document, Example]],
        extracts: Sequence[Sequence[int]],
        device: torch.device,
    ) -> list[list[float]]:
        picked = [
            [example.sentences[at] for at in extract]
            for (_, example), extract in zip(examples, extracts, strict=True)
        ]
        with torch.autocast(device.type, enabled=False):
            written = self.rewrite(picked, device)
        return [
            rewards(list(map(content, texts)), list(map(content, example.summary)))
            for texts, (_, example) in zip(written, examples, strict=True)
        ]


def rewards(written: Sequence[Words], summary: Sequence[Words]) -> list[float]:
    """A reward for each sentence written, and a last one for stopping."""
    steps = [
        _f1(LCSseq.similarity(text, wanted), text, wanted)
        for text, wanted in zip(written, summary, strict=False)
    ]
    whole, wanted = list(chain(*written)), list(chain(*summary))
    shared = (Counter(whole) & Counter(wanted)).total()
    return [*steps, *[0.0] * (len(written) - len(steps)), _f1(shared, whole, wanted)]


def discounted(earned: Sequence[float]) -> Tensor:
    backwards = accumulate(reversed(earned), lambda later, now: now + _DISCOUNT * later)
    return torch.tensor(list(backwards)).flip(0)


def _f1(shared: int, one: Words, other: Words) -> float:
    return 2 * shared / max(len(one) + len(other), 1)
