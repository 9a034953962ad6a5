"""A speaker of records, with its way from tokens to words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from raygen.decoding.batches import Fit, by_beams
from raygen.decoding.interfaces import State, Tokens
from raygen.models.shape import ABSENT, END, Facts
from raygen.tasks.finetuning import Spelled
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.training.corpus import Pair
from raygen.text.words import split

_USUAL_PROMPT = 64  # tokens


@dataclass(frozen=True)
class Voice:
    """One of raygen's own, whose tokens are the codec's."""

    model: Any
    codec: Codec
    end_token = END

    @property
    def max_length(self) -> int:
        return self.codec.max_length

    def start(self, inputs: Sequence[Facts]) -> State:
        state: State = self.model.start(inputs)
        return state

    def words(self, tokens: Tokens) -> tuple[str, ...]:
        return tuple(map(self.codec.vocabulary.__getitem__, tokens))

    def fit(self, beams: int, device: torch.device) -> Fit:
        return by_beams(beams, device)


class PretrainedVoice(Voice):
    """It too says placeholders for copied values, so they come out as typed."""

    @property
    def max_length(self) -> int:
        length: int = self.model.config.max_length
        return length

    def start(self, inputs: Sequence[Facts]) -> State:
        state: State = self.model.start([self.model.prompt(_prompt(self.codec, f)) for f in inputs])
        return state

    def words(self, tokens: Tokens) -> tuple[str, ...]:
        words: list[str] = []
        for piece in self.model.pieces(tokens):
            if isinstance(piece, int):
                words.append(self.codec.vocabulary[piece])
            elif piece.strip():
                words += split(piece, spaced=not words or piece[0].isspace())
        return tuple(words)

    def fit(self, beams: int, device: torch.device) -> Fit:
        return lambda _: self.model.fitting(_USUAL_PROMPT, beams)


def markers(codec: Codec) -> list[str]:
    table = codec.table
    return ["end", "thing", *(table.slots[slot].attribute for slot in table.placed_slots), "-"]


def spell(codec: Codec, pair: Pair) -> Spelled:
    first_word = len(codec.vocabulary) - len(codec.words)
    pieces = [token if token < first_word else codec.vocabulary[token] for token in pair.tokens]
    return _prompt(codec, pair.facts), pieces


def _prompt(codec: Codec, facts: Facts) -> str:
    slots = zip(codec.table.slots, facts, strict=True)
    return " | ".join(f"{s.attribute}: {s.describe(c)}" for s, c in slots if c != ABSENT)
