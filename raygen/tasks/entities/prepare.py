"""The first step: from a job's tables to a codec and pairs of ids."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from raygen.config import Data
from raygen.decoding.interfaces import Tokens
from raygen.errors import BadRow, Refused
from raygen.metrics.text import tidy
from raygen.storage.location import Location
from raygen.storage.tables import need_column, read_table
from raygen.tasks import splits
from raygen.tasks.corpus import SavedCorpus
from raygen.tasks.entities.codec import ENTITY_WORD, GLUE, Codec
from raygen.tasks.entities.exemplars import as_saved
from raygen.tasks.entities.lists import Named, find_entities, read_entities
from raygen.tasks.entities.mentions import Span, find_in_order, spelling
from raygen.tasks.treebank import is_tokenised
from raygen.text.language import ENGLISH, detect_language
from raygen.text.words import common_words, split

log = logging.getLogger(__name__)

_MARK = "\ue000"  # a private character, which stands for an entity while a text is split
_MAX_MENTIONS = 3000
_LIST = attrgetter("listed")


class Example(NamedTuple):
    listed: tuple[Named, ...]
    text: str
    spans: list[Span]


class Pair(NamedTuple):
    listed: tuple[Named, ...]
    tokens: Tokens


@dataclass(frozen=True)
class Corpus(SavedCorpus):
    codec: Codec
    training: list[Pair]
    validation: list[Pair]
    references: list[tuple[list[Named], list[str]]]  # each development input's texts

    def development_references(self) -> list[tuple[list[Named], list[str]]]:
        return self.references

    def as_row(self, input: list[Named]) -> dict[str, Any]:
        return {self.codec.input_column: [each._asdict() for each in input]}


def prepare(data: Data, seed: int) -> Corpus:
    rng = random.Random(seed)
    column, training = _read(data.train, data)
    groups = splits.grouped(training, _LIST)
    splits.require_enough(len(groups))
    if data.dev:
        development = _read(data.dev, data)[1]
    else:
        training, development = (list(chain(*part)) for part in splits.hold_out(groups, rng))

    codec = _learn(column, training, data)
    log.info("Entity types: %s", ", ".join(codec.types))
    known = {kind.casefold() for kind in codec.types}
    development = [e for e in development if {kind.casefold() for _, kind in e.listed} <= known]
    if not development:
        raise Refused("every development row has a type that no training row has")
    pairs = [
        [Pair(e.listed, codec.tokens(_words(e, codec.tokenised))) for e in examples]
        for examples in (training, development)
    ]
    groups = splits.few_enough(splits.grouped(development, _LIST), rng)
    references = [(list(group[0].listed), [each.text for each in group]) for group in groups]
    kept = rng.sample(pairs[0], min(data.exemplars, len(pairs[0])))
    codec.exemplars = [as_saved(codec.encode(listed), tokens) for listed, tokens in kept]
    return Corpus(codec, pairs[0], pairs[1], references)


def _read(path: str, data: Data) -> tuple[str, list[Example]]:
    """The column of entities, and the rows whose texts have them."""
    table, file = read_table(path, splits.read_options(data)), str(Location.of(path))
    target = need_column(data.target, table, file, "data.target")
    column = data.input and need_column(data.input, table, file, "data.input")
    column = column or find_entities(table.drop_columns(target), None, file)
    rows = list(zip(table[column].to_pylist(), table[target].to_pylist(), strict=True))
    return column, splits.usable(rows, _example, file)


def _example(row: tuple[Any, Any]) -> Example:
    listed, text = read_entities(row[0]), tidy(str(row[1] or "").replace(_MARK, " "))
    if len(text.split()) > splits.MAX_TEXT_WORDS:
        raise BadRow(f"the text is over {splits.MAX_TEXT_WORDS} words")
    spans = find_in_order([mention for mention, _ in listed], text)
    if spans is None:
        raise BadRow("the text does not have all of its entities, in their order")
    return Example(tuple(listed), text, spans)


def _words(example: Example, tokenised: bool) -> list[str]:
    text, mark = example.text, f" {_MARK} " if tokenised else _MARK
    for start, end in reversed(example.spans):
        text = text[:start] + mark + text[end:]
    if tokenised:
        return [ENTITY_WORD if word == _MARK else word for word in text.split()]
    entity = {f" {_MARK}": [ENTITY_WORD], _MARK: [GLUE, ENTITY_WORD]}
    return [piece for word in split(text) for piece in entity.get(word, [word])]


def _learn(column: str, training: Sequence[Example], data: Data) -> Codec:
    tokenised = is_tokenised([example.text for example in training])
    texts = [_words(example, tokenised) for example in training]
    counts = Counter(word for words in texts for word in words if word not in (ENTITY_WORD, GLUE))
    words = common_words(counts, len(texts), data.vocabulary)

    entities = Counter(entity for example in training for entity in example.listed)
    typed = {spelling(e.mention): e for e, _ in reversed(entities.most_common())}
    types = {e.type.casefold(): e.type for e, _ in reversed(entities.most_common())}
    mentions = Counter(spelling(entity.mention) for entity in entities.elements())
    parts = Counter(word for mention in mentions.elements() for word in mention.split())
    # The rarest stay unknown, so that the model learns what to do with a new one.
    common, common_parts = (
        [name for name, count in each.most_common(_MAX_MENTIONS) if count >= 3]
        for each in (mentions, parts)
    )
    rarest_word = counts[words[-1]] if words else 0
    widths = sorted(len(example.listed) for example in training)
    return Codec(
        input_column=column,
        types=sorted(types.values()),
        mentions=[typed[name] for name in common],
        spoken_mentions=sum(mentions[name] >= rarest_word for name in common),
        mention_words=common_parts,
        words=words,
        tokenised=tokenised,
        english=detect_language(words) == ENGLISH,
        max_length=max(map(len, texts)) + 10,
        widest=widths[len(widths) * 998 // 1000],
    )
