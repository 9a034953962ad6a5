"""The model adapters for records: raygen's own speakers, and fine-tuned ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from raygen.decoding.batches import BatchSize
from raygen.decoding.constraints.token_counts import TokenCounts
from raygen.decoding.interfaces import Constraint, Hypothesis, Tokens
from raygen.decoding.texts import Candidate, NBest, Search, Source, candidates_of
from raygen.models.shape import ABSENT, END, Facts
from raygen.speakers.stepwise import StepwiseSpeaker
from raygen.tasks.finetuning import Spelled
from raygen.tasks.records.codec import FIRST_PLACEHOLDER, GLUE, Codec
from raygen.tasks.records.table.schema import PLACED
from raygen.tasks.records.training.corpus import Pair
from raygen.text.words import split

_USUAL_PROMPT = 64  # tokens, for sizing a batch
# The check sees facts, not grammar. A text that a student finds less likely is often garbled.
_LEAST_LOGPROB = math.log(0.04)
_CUT_OFF = ("the text reached the limit on its length",)


@dataclass
class RecordSpeaker(StepwiseSpeaker):
    """A model whose tokens are the codec's."""

    codec: Codec
    constrains_samples = False

    def __post_init__(self) -> None:
        self.first_word = _first_word(self.codec)
        # Without a limit of the user's, a text that is cut off is longer than any in training.
        self.drops_unfinished = self.options.max_new_tokens is None

    def size(self, source: Source) -> int:
        return int(source.input.count(ABSENT))

    def constraints(self, sources: Sequence[Source], search: Search) -> list[Constraint]:
        """Never the unknown word, nor a placeholder that the record has no value for.

        In a retry, no text ends before it has all of its copied values.
        """
        table, unused = self.codec.table, [0] * FIRST_PLACEHOLDER
        repeats = [
            table.attributes[table.slots[slot].attribute].repeats
            if self.options.verify
            else self.codec.max_length
            for slot in table.placed_slots
        ]
        facts = (table.for_listener(source.input) for source in sources)
        placed = [
            unused + [int(own[slot] == PLACED) for slot in table.placed_slots] for own in facts
        ]
        once = torch.tensor(placed, device=self.device)  # [inputs, special tokens]
        most = once * torch.tensor(unused + repeats, device=self.device)
        return [TokenCounts(once * search.is_retry, most, END)]

    def read(self, source: Source, hypotheses: Sequence[Hypothesis]) -> NBest:
        said = [(self._words(each.tokens), each.finished) for each in hypotheses]
        return [
            Candidate(source, as_text(words), words, limits=() if finished else _CUT_OFF)
            for words, finished in said
        ]

    def tokens(self, text: str, source: Source) -> Tokens:
        return self.codec.tokens(split(text, spaced=text[0].isspace()))

    def generate(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        nbests = super().generate(sources, search)
        return list(map(self._with_expected_opening, nbests)) if self.options.verify else nbests

    def _with_expected_opening(self, nbest: NBest) -> NBest:
        """A plain opening follows a known rule, so a slip such as "The Gloves is" is dropped."""
        return self._opening_well(nbest) or nbest

    def _opening_well(self, nbest: NBest) -> NBest:
        plain = self.codec.plain
        if plain is None or not plain.opens:
            return nbest
        opening = tuple(plain.opening(self.codec.table, nbest[0].source.input))
        return [each for each in nbest if each.words[: len(opening)] == opening]

    def _words(self, tokens: Tokens) -> tuple[str, ...]:
        return tuple(map(self.codec.vocabulary.__getitem__, tokens))


class StudentSpeaker(RecordSpeaker):
    """Its codec has only the student's own words."""

    def attempt(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        nbests = StepwiseSpeaker.generate(self, sources, search)
        for candidate in candidates_of(nbests):
            candidate.by_student = True
        return [
            [each for each in self._opening_well(nbest) if each.speaker_logprob >= _LEAST_LOGPROB]
            for nbest in nbests
        ]


class FineTunedSpeaker(RecordSpeaker):
    """It too says placeholders for copied values, so they come out as typed."""

    def encode(self, *inputs: Facts) -> Sequence[Any]:
        return [self.model.prompt(_prompt(self.codec, facts)) for facts in inputs]

    def tokens(self, text: str, source: Source) -> Tokens:
        return tuple(self.model.tokens([text]))

    def batch_size(self, beams: int) -> BatchSize:
        return lambda _: self.model.fitting(_USUAL_PROMPT, beams)

    def _words(self, tokens: Tokens) -> tuple[str, ...]:
        words: list[str] = []
        for piece in self.model.pieces(tokens):
            if isinstance(piece, int):
                words.append(self.codec.vocabulary[piece])
            elif piece.strip():
                words += split(piece, spaced=not words or piece[0].isspace())
        return tuple(words)


def as_text(words: Sequence[str]) -> str:
    """With placeholders such as <0>, which unlike words have no space of their own."""
    return "".join(words).replace("<", " <").replace(f" {GLUE} ", "").strip()


def describe(codec: Codec, facts: Facts) -> list[tuple[str, str]]:
    slots = zip(codec.table.slots, facts, strict=True)
    return [(slot.attribute, slot.describe(own)) for slot, own in slots if own != ABSENT]


def markers(codec: Codec) -> list[str]:
    """A word for each special token, from which a pretrained model starts its embedding."""
    table = codec.table
    return ["end", "thing", *(table.slots[slot].attribute for slot in table.placed_slots), "-"]


def spell(codec: Codec, pair: Pair) -> Spelled:
    first_word = _first_word(codec)
    pieces = [token if token < first_word else codec.vocabulary[token] for token in pair.tokens]
    return _prompt(codec, pair.facts), pieces


def _first_word(codec: Codec) -> int:
    return len(codec.vocabulary) - len(codec.words)


def _prompt(codec: Codec, facts: Facts) -> str:
    return " | ".join(f"{name}: {value}" for name, value in describe(codec, facts))
