"""The entities task: a text around a list of entities, each once and in order."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import pyarrow as pa

from raygen.decoding.batches import by_beams, score_pairs
from raygen.decoding.generator import Text
from raygen.decoding.texts import NBest, Score, Source
from raygen.errors import BadRow
from raygen.models import ListSeq2Seq
from raygen.models.list_decoder import Entity
from raygen.tasks.entities.codec import ENTITY_WORD, Codec
from raygen.tasks.entities.labels import SPANS
from raygen.tasks.entities.lists import COLUMN, Named, find_entities, read_entities
from raygen.tasks.entities.mentions import spelling
from raygen.tasks.entities.order import OrderChecker, differences
from raygen.tasks.entities.protocol import as_scored, placed
from raygen.tasks.entities.speaker import FineTunedSpeaker, ListSpeaker, Piece
from raygen.tasks.parts import Parts
from raygen.tasks.task import Decoding, TrainedWriter
from raygen.tasks.writer import ColumnMapping, Outcome, Request

_SPAN = {"start": pa.int32(), "end": pa.int32(), "type": pa.string(), "mention": pa.string()}
_SPANS = pa.field(SPANS, pa.list_(pa.struct(_SPAN)))


class EntityWriter(TrainedWriter):
    codec: Codec
    adapters = (ListSpeaker, FineTunedSpeaker)
    fills_in_values = True
    own_fields = candidate_fields = (_SPANS,)

    def __init__(self, codec: Codec, parts: Parts, decoding: Decoding) -> None:
        super().__init__(codec, parts, decoding)
        self.expected_columns = [codec.input_column]
        self.checker = OrderChecker(codec) if parts.kinds["speaker"] == ListSeq2Seq.kind else None
        # A fine-tuned speaker reads the mentions themselves, and raygen's own read their ids.
        self._reads_mentions = parts.is_pretrained("speaker")

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        column = find_entities(sample, self.codec.input_column, "the input")
        carried = [name for name in sample.column_names if name != column]
        return ColumnMapping({COLUMN: column}, [column], carried, [])

    def parse(self, row: Mapping[str, Any]) -> Request:
        return self.request(read_entities(row[COLUMN], self.codec.types))

    def request(self, input: Sequence[Named]) -> Request:
        """A list longer than training's is written a group at a time."""
        longest = self.settings.max_new_tokens or self.codec.max_length
        count = math.ceil(len(input) / min(self.codec.widest, longest))
        size = math.ceil(len(input) / count)
        groups = [input[start : start + size] for start in range(0, len(input), size)]
        return Request(tuple(map(self._source, groups)), groups)

    def _source(self, group: Sequence[Named]) -> Source:
        """Its distractor has the same types, and no mentions."""
        entities = self.codec.encode(group)  # this also refuses an unknown type
        if self._reads_mentions:
            return Source(tuple(group), tuple(Named("", kind) for _, kind in group))
        return Source(entities, tuple([_of_type(each.type) for each in entities]))

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        widths = Counter[int]()
        for row in rows:
            with suppress(BadRow):
                widths[len(read_entities(row[COLUMN], self.codec.types))] += 1
        if not widths:
            return []
        widest = self.codec.widest
        longer = sum(count for width, count in widths.items() if width > widest)
        return [
            f"Lists have {min(widths)} to {max(widths)} entities; training's have up to {widest}. "
            f"{longer:,} longer lists will be written in groups."
        ]

    def values(self, request: Request) -> list[tuple[str, str]]:
        return [
            (f"{kind} {mention}", mention) for group in request.content for mention, kind in group
        ]

    def facts(self, source: Source) -> list[tuple[str, str]]:
        types = [
            each.type if self._reads_mentions else self.codec.types[each.type - 1]
            for each in source.input
        ]
        return [(kind, f"<{place}>") for place, kind in enumerate(types)]

    def listener(self, nbests: Sequence[NBest]) -> list[Score]:
        codec, pairs = self.codec, []
        for nbest in nbests:
            listed = nbest[0].source.input
            entities = codec.encode(listed) if self._reads_mentions else listed
            for each in nbest:
                words = [word if isinstance(word, str) else ENTITY_WORD for word in each.words]
                pairs.append((entities, codec.tokens(words)))
        logprobs = score_pairs(self.parts["listener"], pairs, by_beams(1, self.parts.device))
        return list(map(Score, logprobs, logprobs))

    def realise(self, request: Request, text: Text) -> Outcome:
        segments = zip(text.segments, request.content, strict=True)
        pieces = [_filled(piece, group) for each, group in segments for piece in each.words]
        written, spans = self.codec.text(pieces)
        listed = list(map(spelling, _mentions(request)))
        faults = differences(listed, [spelling(span["mention"]) for span in spans])
        return self.outcome(text, written, faults="; ".join(faults), extra={_SPANS.name: spans})

    def as_scored(self, request: Request, text: str) -> str:
        return as_scored(_mentions(request), text)

    def own_scores(
        self, requests: Sequence[Request], outcomes: Sequence[Outcome]
    ) -> dict[str, float]:
        texts = [each.generated_text or "" for each in outcomes]
        return {"placed": placed(list(map(_mentions, requests)), texts)}


@cache
def _of_type(kind: int) -> Entity:
    return Entity(type=kind)


def _mentions(request: Request) -> list[str]:
    return [mention for group in request.content for mention, _ in group]


def _filled(piece: Piece, listed: Sequence[Named]) -> str | Named:
    """A mention that a baseline says itself comes out as the list has it, too."""
    if isinstance(piece, Named):
        return next((e for e in listed if spelling(e.mention) == spelling(piece.mention)), piece)
    return listed[piece] if isinstance(piece, int) else piece
