"""The model adapters for entity lists, which hold a speaker to its list.

raygen's own speakers say one token for each entity, and those tokens are counted. A fine-tuned
speaker is then forced to spell the mention out too, which keeps its place in the list.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from raygen.decoding.batches import BatchSize
from raygen.decoding.constraints.forced_spans import ForcedSpans
from raygen.decoding.constraints.phrase_reward import Guide, PhraseReward
from raygen.decoding.constraints.token_counts import TokenCounts
from raygen.decoding.interfaces import Constraint, Hypothesis, Tokens
from raygen.decoding.texts import Candidate, NBest, Search, Source
from raygen.errors import BadRow
from raygen.models import ListSeq2Seq
from raygen.models.list_decoder import ENTITY
from raygen.models.shape import END
from raygen.speakers.stepwise import StepwiseSpeaker
from raygen.tasks.entities.codec import FIRST_WORD, GLUE, Codec
from raygen.tasks.entities.exemplars import Exemplar
from raygen.tasks.entities.lists import Named
from raygen.tasks.finetuning import ForcedText, Spelled
from raygen.text.words import split

MARKERS = ["end", "thing", ":", "-"]  # a word for each of the codec's special tokens

_TOKENS_PER_ENTITY = 6  # in a usual prompt, for sizing a batch

Piece = str | Named | int  # a word; an entity of the codec's; or one of the list's, by its place


class ListSpeaker(StepwiseSpeaker):
    """A model whose inputs and tokens are the codec's."""

    codec: Codec
    first_word = FIRST_WORD

    def constraints(self, sources: Sequence[Source], search: Search) -> list[Constraint]:
        # Never the unknown word. The baselines say mentions as words, and so never `ENTITY`.
        is_held = not isinstance(self.model, ListSeq2Seq)
        counts = torch.tensor([(0, 0, len(s.input) * is_held) for s in sources], device=self.device)
        held = TokenCounts(counts, counts, END, deadline=self.max_length(sources))
        return [held, *self._guidance(sources)]

    def _guidance(self, sources: Sequence[Source]) -> list[Constraint]:
        if not (bonus := self.options.exemplar_bonus):
            return []
        # Squared, so that only a list that is much the same has a strong say.
        guides = {
            source: [
                Guide(tokens, bonus * similarity**2, places)
                for similarity, tokens, places in self._exemplars(source)
            ]
            for source in set(sources)
        }
        return [PhraseReward([guides[each] for each in sources], ENTITY, END, self.device)]

    def _exemplars(self, source: Source) -> list[Exemplar]:
        """Those nearest to its list, in the model's own tokens."""
        return self.codec.exemplar_index.nearest(source.input)

    def read(self, source: Source, hypotheses: Sequence[Hypothesis]) -> NBest:
        limit = self.options.max_new_tokens or self.codec.max_length
        cut_off = f"the text reached the limit of {limit} tokens"
        nbest = []
        for pieces, is_whole in (self._pieces(source, each) for each in hypotheses):
            named = [Named(f"<{each}>", "") if isinstance(each, int) else each for each in pieces]
            text = self.codec.text(named)[0]
            nbest.append(Candidate(source, text, pieces, limits=() if is_whole else (cut_off,)))
        return nbest

    def tokens(self, text: str, source: Source) -> Tokens:
        words = text.split() if self.codec.tokenised else split(text, spaced=text[0].isspace())
        return self.codec.tokens(words)

    def _pieces(self, source: Source, hypothesis: Hypothesis) -> tuple[tuple[Piece, ...], bool]:
        """The text, and whether it ended before the limit on its length."""
        return self.codec.pieces(hypothesis.tokens), hypothesis.finished


class FineTunedSpeaker(ListSpeaker):
    def encode(self, *inputs: Sequence[Named]) -> Sequence[Any]:
        return [self.model.prompt(_prompt(listed)) for listed in inputs]

    def max_length(self, sources: Sequence[Source]) -> int:
        return max(self._most_words + self._forced_length(source) + 1 for source in sources)

    def tokens(self, text: str, source: Source) -> Tokens:
        return tuple(self.model.tokens([text]))

    def batch_size(self, beams: int) -> BatchSize:
        return lambda size: self.model.fitting(_TOKENS_PER_ENTITY * size, beams)

    def constraints(self, sources: Sequence[Source], search: Search) -> list[Constraint]:
        for source in sources:
            if not self.model.fits(*self.encode(source.input), self.max_length([source]) + 1):
                raise BadRow("the list and its text would be longer than the model can read")
        spans = list(map(self._mentions, sources))
        return [
            ForcedSpans(spans, ENTITY, END, self._most_words, self.device),
            *self._guidance(sources),
        ]

    def asked_for(self, sources: Sequence[Source]) -> list[Constraint]:
        # A forced mention may be a banned repeat, so the ban must not reach its log-probability.
        return [lambda scores, prefixes, inputs: scores.clone(), *super().asked_for(sources)]

    def _exemplars(self, source: Source) -> list[Exemplar]:
        listed, spelled = source.input, []
        for each in self.codec.exemplar_index.nearest(self.codec.encode(listed)):
            mentions = [Named("", "") if at is None else listed[at] for at in each.places]
            pieces = spell(self.codec, (mentions, each.tokens))[1]
            spelled.append(each._replace(tokens=tuple(self.model.tokens(pieces))))
        return spelled

    @property
    def _most_words(self) -> int:
        return self.options.max_new_tokens or self.codec.max_length * 3 // 2

    def _mentions(self, source: Source) -> list[Tokens]:
        spelled = (self.model.tokens([_spoken(mention)]) for mention, _ in source.input)
        return [tuple(token for token in each if token >= FIRST_WORD) for each in spelled]

    def _forced_length(self, source: Source) -> int:
        return sum(len(tokens) + 1 for tokens in self._mentions(source))

    def _pieces(self, source: Source, hypothesis: Hypothesis) -> tuple[tuple[Piece, ...], bool]:
        own, mentions, tokens = [], iter(self._mentions(source)), iter(hypothesis.tokens)
        for token in tokens:
            own.append(token)
            for _ in next(mentions) if token == ENTITY else ():
                next(tokens)
        return tuple(self._words(tuple(own))), len(own) - len(source.input) < self._most_words

    def _words(self, tokens: Tokens) -> Iterator[Piece]:
        placed = 0
        for piece in self.model.pieces(tokens):
            if piece == ENTITY:
                yield placed
                placed += 1
            elif isinstance(piece, int):
                yield from [] if self.codec.tokenised else [GLUE]
            elif self.codec.tokenised:
                yield from piece.split()
            elif piece.strip():
                yield from split(piece, spaced=piece[0].isspace())


def spell(codec: Codec, example: tuple[Sequence[Named], Tokens]) -> Spelled:
    listed, tokens = example
    mentions, pieces = iter(listed), list[str | int]()
    for token in tokens:
        word = " " * codec.tokenised + codec.vocabulary[token]
        pieces.append(token if token < FIRST_WORD else word)
        if token == ENTITY:
            pieces.append(ForcedText(_spoken(next(mentions).mention)))
    return _prompt(listed), pieces


def _prompt(listed: Sequence[Named]) -> str:
    return " |".join(f" {kind}:{mention and _spoken(mention)}" for mention, kind in listed).strip()


def _spoken(mention: str) -> str:
    return " " + mention.replace("_", " ")
