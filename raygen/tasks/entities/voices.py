"""How a speaker is held to its list: raygen's own by counting, a pretrained one by dictation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from raygen.config import Decode
from raygen.decoding.batches import Fit, by_beams
from raygen.decoding.dictation import Dictated
from raygen.decoding.interfaces import Hypothesis, Speaker, Tokens
from raygen.decoding.quotas import Quota, Rationed
from raygen.errors import BadRow
from raygen.models import ListSeq2Seq
from raygen.models.list_decoder import ENTITY, Entities, Entity
from raygen.tasks.entities.codec import FIRST_WORD, GLUE, Codec
from raygen.tasks.entities.lists import Named
from raygen.tasks.finetuning import Dictation, Spelled
from raygen.tasks.parts import Parts
from raygen.text.words import split

MARKERS = ["end", "thing", ":", "-"]  # for the codec's first tokens

_TOKENS_AN_ENTITY = 6  # in a prompt, as a rule

Piece = str | Named | int  # a word; an entity of the codec's; or one of the list's, by its place


@dataclass(frozen=True)
class Bound:
    """A batch, ready for the search."""

    speaker: Speaker[Any]
    rules: list[Any]  # what goes beside each input
    max_length: int


class Voice(Protocol):
    def key(self, group: Sequence[Named]) -> Any:
        """All of a list that the speaker sees. Loads no model, and raises `BadRow`."""

    def source(self, key: Any, *, masked: bool = False) -> Any:
        """The speaker's input; `masked` leaves only the types."""

    def bind(self, speaker: Speaker[Any], keys: Sequence[Any]) -> Bound: ...

    def read(self, hypothesis: Hypothesis, key: Any) -> tuple[tuple[Piece, ...], bool]:
        """The text, and whether it ended of its own accord."""

    def fit(self, beams: int) -> Fit: ...


def voice_of(codec: Codec, parts: Parts, decode: Decode) -> Voice:
    return (_Dictating if parts.is_pretrained("speaker") else _Counting)(codec, parts, decode)


@dataclass(frozen=True)
class _Counting:
    codec: Codec
    parts: Parts
    decode: Decode

    def key(self, group: Sequence[Named]) -> Entities:
        return self.codec.encode(group)

    def source(self, key: Entities, *, masked: bool = False) -> Entities:
        return tuple(Entity(type=entity.type) for entity in key) if masked else key

    def bind(self, speaker: Speaker[Any], keys: Sequence[Entities]) -> Bound:
        # Never the unknown word; and the baselines, which are not bound to the list, no `ENTITY`.
        held = not isinstance(self.parts["speaker"], ListSeq2Seq)
        counts = [(0, 0, len(key) * held) for key in keys]
        longest = self.decode.max_new_tokens or self.codec.max_length
        return Bound(Rationed(speaker, longest), [Quota(each, each) for each in counts], longest)

    def read(self, hypothesis: Hypothesis, key: Entities) -> tuple[tuple[Piece, ...], bool]:
        return tuple(self.codec.pieces(hypothesis.tokens)), hypothesis.finished

    def fit(self, beams: int) -> Fit:
        return by_beams(beams, self.parts.device)


@dataclass(frozen=True)
class _Dictating:
    """After `ENTITY` the mention is spelled out, which keeps the model's place in the list."""

    codec: Codec
    parts: Parts
    decode: Decode

    @property
    def _most_words(self) -> int:
        return self.decode.max_new_tokens or self.codec.max_length * 3 // 2

    def key(self, group: Sequence[Named]) -> tuple[Named, ...]:
        self.codec.encode(group)  # for its check of the types
        return tuple(group)

    def source(self, key: Sequence[Named], *, masked: bool = False) -> Any:
        return self.parts["speaker"].prompt(_prompt(key, masked))

    def bind(self, speaker: Speaker[Any], keys: Sequence[Sequence[Named]]) -> Bound:
        scripts = [tuple(t for each in self._said(key) for t in (ENTITY, *each)) for key in keys]
        longest = self._most_words + max(map(len, scripts)) + 1
        for key, script in zip(keys, scripts, strict=True):
            if not self.parts["speaker"].fits(self.source(key), self._most_words + len(script) + 2):
                raise BadRow("the list and its text would be longer than the model can read")
        # The glue is a word like any other here, since no script has it.
        return Bound(Dictated(speaker, ENTITY + 1, self._most_words), list(scripts), longest)

    def read(self, hypothesis: Hypothesis, key: Sequence[Named]) -> tuple[tuple[Piece, ...], bool]:
        own, said, tokens = [], iter(self._said(key)), iter(hypothesis.tokens)
        for token in tokens:
            own.append(token)
            for _ in next(said) if token == ENTITY else ():
                next(tokens)
        return tuple(self._pieces(tuple(own))), len(own) - len(key) < self._most_words

    def fit(self, beams: int) -> Fit:
        return lambda size: self.parts["speaker"].fitting(_TOKENS_AN_ENTITY * size, beams)

    def _said(self, key: Sequence[Named]) -> list[Tokens]:
        spelled = (self.parts["speaker"].tokens([_spoken(mention)]) for mention, _ in key)
        return [tuple(token for token in each if token >= FIRST_WORD) for each in spelled]

    def _pieces(self, tokens: Tokens) -> Iterator[Piece]:
        placed = 0
        for piece in self.parts["speaker"].pieces(tokens):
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
            pieces.append(Dictation(_spoken(next(mentions).mention)))
    return _prompt(listed, masked=False), pieces


def _prompt(listed: Sequence[Named], masked: bool) -> str:
    return " |".join(f" {kind}:{'' if masked else _spoken(name)}" for name, kind in listed).strip()


def _spoken(mention: str) -> str:
    return " " + mention.replace("_", " ")
