"""A sentence model with its way from text to tokens and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from raygen.decoding.batches import in_batches
from raygen.decoding.interfaces import Tokens
from raygen.tasks.summary.codec import Codec


class Voice(Protocol):
    @property
    def model(self) -> Any: ...

    @property
    def max_length(self) -> int: ...

    def inputs(self, *sentences: str) -> Sequence[Any]:
        """As the model takes them, such that a token means the same for all."""

    def pair(self, sentence: str, text: str) -> tuple[Any, Tokens]: ...

    def texts(self, rewritings: Sequence[Tokens], sentence: str) -> list[str]: ...


@dataclass(frozen=True)
class Copying:
    model: Any
    codec: Codec

    @property
    def max_length(self) -> int:
        return self.codec.max_length

    def inputs(self, *sentences: str) -> Sequence[Any]:
        return self.codec.encode(*sentences)

    def pair(self, sentence: str, text: str) -> tuple[Any, Tokens]:
        source, tokens = self.codec.encode(sentence, text)
        return source, tokens

    def texts(self, rewritings: Sequence[Tokens], sentence: str) -> list[str]:
        return self.codec.texts(rewritings, sentence)


def voice_of(model: Any, codec: Codec) -> Voice:
    return Copying(model, codec)


@torch.inference_mode()
def logprobs(
    voice: Voice, pairs: Sequence[tuple[str, str]], device: torch.device
) -> list[tuple[float, int]]:
    """log p(second | first) for each pair, and the number of tokens that it is over."""
    encoded = [voice.pair(*pair) for pair in pairs]
    totals: list[float] = in_batches(
        lambda batch: voice.model.score(*zip(*batch, strict=True)).tolist(),
        encoded,
        lambda pair: len(pair[1]),
        voice.max_length // 3,
        device,
    )
    return [(total, len(tokens) + 1) for total, (_, tokens) in zip(totals, encoded, strict=True)]
