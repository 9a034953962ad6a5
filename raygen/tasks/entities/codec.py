"""The saved vocabularies that turn entity lists and texts into ids, and ids back into text."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from raygen.decoding.interfaces import Tokens
from raygen.errors import BadRow
from raygen.models.list_decoder import ENTITY, Entities, Entity
from raygen.models.shape import UNKNOWN
from raygen.tasks.entities.exemplars import ExemplarIndex, Saved
from raygen.tasks.entities.lists import Named
from raygen.tasks.entities.mentions import spelling
from raygen.tasks.treebank import readable
from raygen.text.articles import agree

ENTITY_WORD = "<the entity>"  # has a space inside, so it cannot clash with a real word
GLUE = "<no space>"  # marks an entity that has no space before it, as in "(Rome)"
FIRST_WORD = ENTITY + 1

_MAX_SIZE = 4
_NEW, _PART, _SAME = 1, 2, 3  # the values of `Entity.familiarity`


class Codec(BaseModel):
    input_column: str
    types: list[str]
    mentions: list[Named]  # the commonest first
    spoken_mentions: int  # how many mentions are frequent enough to be output tokens
    mention_words: list[str]
    words: list[str]
    tokenised: bool  # whether the training texts were tokenised, so outputs need detokenising
    english: bool  # whether to make "a" and "an" agree with a mention
    max_length: int  # in tokens
    widest: int  # the most entities that a training list has, ignoring outliers
    exemplars: list[Saved] = []

    @cached_property
    def exemplar_index(self) -> ExemplarIndex:
        return ExemplarIndex(self.exemplars)

    @cached_property
    def vocabulary(self) -> list[str]:
        return ["<the end>", "<no word>", ENTITY_WORD, GLUE, *self.words]

    @property
    def features(self) -> list[int]:
        """How many ids each field of an `Entity` has."""
        counts = [len(self.types), len(self.mentions), *[len(self.mention_words)] * 2]
        return [count + 1 for count in (*counts, _MAX_SIZE, _SAME)]

    def tokens(self, words: Sequence[str]) -> Tokens:
        return tuple(self._word_ids.get(word, UNKNOWN) for word in words)

    def encode(self, listed: Sequence[Named]) -> Entities:
        """Each entity's feature ids. Raises `BadRow` for an unknown type."""
        entities: list[Entity] = []
        places: dict[str, int] = {}
        earlier_words: set[str] = set()
        for place, (mention, kind) in enumerate(listed):
            if kind.casefold() not in self._type_ids:
                known = ", ".join(self.types)
                raise BadRow(f"the type {kind[:80]!r} was never seen in training (known: {known})")
            name = spelling(mention)
            words = name.split() or [name]
            partly_known = _PART if words[-1] in earlier_words else _NEW
            entities.append(
                Entity(
                    type=self._type_ids[kind.casefold()],
                    mention=self._mention_ids.get(name, 0),
                    first_word=self._mention_word_ids.get(words[0], 0),
                    last_word=self._mention_word_ids.get(words[-1], 0),
                    size=min(len(words), _MAX_SIZE),
                    familiarity=_SAME if name in places else partly_known,
                    first_place=places.setdefault(name, place),
                )
            )
            earlier_words.update(words)
        return tuple(entities)

    def pieces(self, tokens: Tokens) -> tuple[str | Named | int, ...]:
        """What a speaker's tokens stand for: words, known entities, or indices into the list."""
        said, places = self._said, itertools.count()
        size = len(said)
        return tuple(
            [next(places) if t == ENTITY else said[t] if t < size else t - size for t in tokens]
        )

    def text(self, pieces: Sequence[str | Named]) -> tuple[str, list[dict[str, Any]]]:
        """The readable text, and where each entity is in it."""
        words = [piece if isinstance(piece, str) else None for piece in pieces]
        spaced = readable(words) if self.tokenised else _with_own_spaces(words)
        text, spans, after_entity = "", [], False
        for piece, (space, word) in zip(pieces, spaced, strict=True):
            text += space if text else ""
            if not isinstance(piece, str):
                mention, kind = piece
                text = agree(text, mention) if self.english and not after_entity else text
                start, text = len(text), text + mention
                spans.append({"start": start, "end": len(text), "mention": mention, "type": kind})
            elif word and not (word == "." and _has_stop(text, after_entity)):
                text += word
            after_entity = word is None
        return text, spans

    @cached_property
    def _said(self) -> list[str | Named]:
        """The baselines generate common mentions themselves, by the tokens after the words."""
        return [*self.vocabulary, *self.mentions[: self.spoken_mentions]]

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.vocabulary)}

    @cached_property
    def _type_ids(self) -> dict[str, int]:
        return _numbered([kind.casefold() for kind in self.types])

    @cached_property
    def _mention_ids(self) -> dict[str, int]:
        return _numbered([spelling(mention) for mention, _ in self.mentions])

    @cached_property
    def _mention_word_ids(self) -> dict[str, int]:
        return _numbered(self.mention_words)


def _has_stop(text: str, ends_in_entity: bool) -> bool:
    """As after "Acme Inc.", or after a quoted sentence, where some tokenisers add another."""
    return text.endswith("." if ends_in_entity else (".”", "?”", "!”"))


def _with_own_spaces(words: Sequence[str | None]) -> Iterator[tuple[str, str | None]]:
    """Like `readable`, for words that carry their own leading space, as `words.split` gives."""
    for previous, word in zip([None, *words], words, strict=False):
        spaced = previous != GLUE if word is None else word.startswith(" ")
        yield " " * spaced, word and ("" if word == GLUE else word.lstrip())


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, start=1)}
