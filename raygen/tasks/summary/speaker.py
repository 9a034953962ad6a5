"""The model adapters for summaries: the abstractor or its reverse, and fine-tuned models."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from raygen.decoding.batches import BatchSize, score_pairs
from raygen.decoding.constraints.token_counts import TokenCounts
from raygen.decoding.interfaces import Constraint, Hypothesis, Tokens
from raygen.decoding.texts import Candidate, NBest, Score, Search, Source, candidates_of
from raygen.metrics.text import tidy
from raygen.models.shape import END
from raygen.speakers.stepwise import StepwiseSpeaker
from raygen.tasks.finetuning import Spelled
from raygen.tasks.summary.codec import FIRST_WORD, Codec
from raygen.tasks.summary.sentences import MAX_WORDS, clipped

MARKERS = ["end", "thing"]  # a word for each of the codec's special tokens

_BEAMS_LIKE_A_PAIR = 12  # scoring a pair takes about as much memory as this many beams
_CUT_OFF = ("a sentence reached the limit on its length",)


class Extracted(NamedTuple):
    place: int  # in its document
    sentence: str


class SentenceSpeaker(StepwiseSpeaker):
    """A model whose tokens are the codec's, and which copies rare words."""

    codec: Codec
    first_word = FIRST_WORD
    drops_unfinished = True

    def encode(self, *inputs: Extracted) -> Sequence[Any]:
        return self.codec.encode(*(each.sentence for each in inputs))

    def size(self, source: Source) -> int:
        return len(source.input.sentence)

    def constraints(self, sources: Sequence[Source], search: Search) -> list[Constraint]:
        never = torch.zeros(len(sources), FIRST_WORD, dtype=torch.long, device=self.device)
        return [TokenCounts(never, never, END)]

    def read(self, source: Source, hypotheses: Sequence[Hypothesis]) -> NBest:
        texts = self._texts([each.tokens for each in hypotheses], source.input.sentence)
        return [
            Candidate(source, text, limits=() if each.finished else _CUT_OFF)
            for text, each in zip(texts, hypotheses, strict=True)
        ]

    def tokens(self, text: str, source: Source) -> Tokens:
        own, tokens = self.codec.encode(source.input.sentence, text)
        is_sayable = all(token < self.codec.size or token in own for token in tokens)
        return tokens if is_sayable else ()

    def score(self, nbests: Sequence[NBest], *, reverse: bool = False) -> list[Score]:
        """log p(text | sentence), or the reverse, scaled to a mean over its tokens."""
        pairs = [(each.source.input.sentence, each.text) for each in candidates_of(nbests)]
        encoded = [self._pair(*(pair[::-1] if reverse else pair)) for pair in pairs]
        totals = score_pairs(self.model, encoded, self.batch_size(_BEAMS_LIKE_A_PAIR))
        scored = zip(totals, encoded, strict=True)
        return [Score(total, total / (len(tokens) + 1)) for total, (_, tokens) in scored]

    def _pair(self, sentence: str, text: str) -> tuple[Any, Tokens]:
        source, tokens = self.codec.encode(sentence, text)
        return source, tokens

    def _texts(self, rewritings: Sequence[Tokens], sentence: str) -> list[str]:
        return self.codec.texts(rewritings, sentence)


class FineTunedSpeaker(SentenceSpeaker):
    def encode(self, *inputs: Extracted) -> Sequence[Any]:
        return [self.model.prompt(clipped(each.sentence)) for each in inputs]

    def tokens(self, text: str, source: Source) -> Tokens:
        return tuple(self.model.tokens([text]))

    def batch_size(self, beams: int) -> BatchSize:
        return lambda _: self.model.fitting(MAX_WORDS, beams)

    def _pair(self, sentence: str, text: str) -> tuple[Any, Tokens]:
        prompt, pieces = spell((sentence, text))
        return self.model.prompt(prompt), self.model.tokens(pieces)[: self.model.config.max_length]

    def _texts(self, rewritings: Sequence[Tokens], sentence: str) -> list[str]:
        return [tidy("".join(self.model.pieces(tokens))) for tokens in rewritings]


def spell(pair: tuple[str, str]) -> Spelled:
    return clipped(pair[0]), [f" {clipped(pair[1])}"]
