"""A sentence model with its way from text to tokens and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from raygen.decoding.batches import Fit, by_beams, in_batches
from raygen.decoding.interfaces import Tokens
from raygen.metrics.text import tidy
from raygen.models import FINE_TUNED
from raygen.tasks.finetuning import Spelled
from raygen.tasks.summary.codec import Codec
from raygen.tasks.summary.sentences import MAX_WORDS, clipped

MARKERS = ["end", "thing"]

_BEAMS_LIKE_A_PAIR = 12  # in the memory that scoring it takes


class Voice(Protocol):
    @property
    def model(self) -> Any: ...

    @property
    def max_length(self) -> int: ...

    def inputs(self, *sentences: str) -> Sequence[Any]:
        """As the model takes them, such that a token means the same for all."""

    def pair(self, sentence: str, text: str) -> tuple[Any, Tokens]: ...

    def texts(self, rewritings: Sequence[Tokens], sentence: str) -> list[str]: ...

    def fit(self, beams: int, device: torch.device) -> Fit: ...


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

    def fit(self, beams: int, device: torch.device) -> Fit:
        return by_beams(beams, device)


@dataclass(frozen=True)
class Pretrained:
    model: Any

    @property
    def max_length(self) -> int:
        length: int = self.model.config.max_length
        return length

    def inputs(self, *sentences: str) -> Sequence[Any]:
        return [self.model.prompt(clipped(sentence)) for sentence in sentences]

    def pair(self, sentence: str, text: str) -> tuple[Any, Tokens]:
        return self.inputs(sentence)[0], self.model.tokens([f" {clipped(text)}"])[: self.max_length]

    def texts(self, rewritings: Sequence[Tokens], sentence: str) -> list[str]:
        return [tidy("".join(self.model.pieces(tokens))) for tokens in rewritings]

    def fit(self, beams: int, device: torch.device) -> Fit:
        return lambda _: self.model.fitting(MAX_WORDS, beams)


def voice_of(model: Any, codec: Codec) -> Voice:
    return (
        Pretrained(model) if getattr(model, "kind", None) == FINE_TUNED else Copying(model, codec)
    )


def spell(pair: tuple[str, str]) -> Spelled:
    return clipped(pair[0]), [f" {clipped(pair[1])}"]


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
        voice.fit(_BEAMS_LIKE_A_PAIR, device),
    )
    return [(total, len(tokens) + 1) for total, (_, tokens) in zip(totals, encoded, strict=True)]
