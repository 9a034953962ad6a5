"""A system of an entities model, as the bulk path uses it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from raygen.config import System
from raygen.decoding.batches import in_batches
from raygen.decoding.choice import choice_of
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Hypothesis, Speaker
from raygen.decoding.pacing import Paced
from raygen.decoding.search import beam_search
from raygen.errors import BadRow, Refused
from raygen.models import ListSeq2Seq
from raygen.tasks.entities.codec import FIRST_WORD, Codec
from raygen.tasks.entities.lists import COLUMN, Named, find_entities, read_entities
from raygen.tasks.entities.mentions import spelling
from raygen.tasks.entities.voices import Piece, voice_of
from raygen.tasks.parts import Parts
from raygen.tasks.writer import ColumnMapping, Outcome, Request, Status, candidates_field


class _Text(NamedTuple):
    pieces: tuple[Piece, ...]
    whole: bool
    hypothesis: Hypothesis


Draft = list[list[_Text]]  # the best texts, each in one part a group

_SPAN = [
    ("start", pa.int32()),
    ("end", pa.int32()),
    ("type", pa.string()),
    ("mention", pa.string()),
]
_SPANS = pa.field("entity_spans", pa.list_(pa.struct(_SPAN)))
_CANDIDATES = candidates_field(_SPANS)


class EntityWriter:
    def __init__(self, codec: Codec, system: System, parts: Parts) -> None:
        self._codec = codec
        self._system = system
        self._parts = parts
        decode = system.decode
        self._voice = voice_of(codec, parts, decode)
        self._wanted = decode.n_best or decode.samples
        self._beam_size = max(decode.beam_size, self._wanted or 1)
        self._max_length = decode.max_new_tokens or codec.max_length
        self.expected_columns = [codec.input_column]
        self.extra_fields = [_SPANS, _CANDIDATES] if self._wanted else [_SPANS]

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        column = find_entities(sample, self._codec.input_column, "the input")
        carried = [name for name in sample.column_names if name != column]
        return ColumnMapping({COLUMN: column}, [column], carried, [])

    def parse(self, row: Mapping[str, Any]) -> Request:
        return self.request(read_entities(row[COLUMN], self._codec.types))

    def request(self, listed: Sequence[Named]) -> Request:
        """A list longer than training's is written a group at a time."""
        count = math.ceil(len(listed) / min(self._codec.widest, self._max_length))
        size = math.ceil(len(listed) / count)
        groups = [listed[start : start + size] for start in range(0, len(listed), size)]
        return Request(tuple(map(self._voice.key, groups)), groups)

    def decode(self, keys: Sequence[Any]) -> list[Draft]:
        groups = [group for key in keys for group in key]
        if isinstance(self._parts["speaker"], ListSeq2Seq) and self._system.method == "distractor":
            raise Refused("the distractor method needs an InjType speaker, not a baseline")
        found = iter(in_batches(self._search, groups, len, self._voice.fit(self._beam_size)))
        drafts = []
        for key in keys:
            pools = [next(found) for _ in key]
            places = range(min(self._wanted or 1, max(map(len, pools))))
            drafts.append([[pool[at % len(pool)] for pool in pools] for at in places])
        return drafts

    def render(self, request: Request, draft: Draft) -> Outcome:
        distinct: dict[str, dict[str, Any]] = {}  # several runs of tokens can spell one text
        for texts in draft:
            candidate = self._candidate(request.content, texts)
            distinct.setdefault(candidate["text"], candidate)
        candidates = list(distinct.values())
        best = candidates[0]
        listed = [spelling(mention) for group in request.content for mention, _ in group]
        said = [spelling(span["mention"]) for span in best[_SPANS.name]]
        status: Status = "ok"
        detail = None
        if said != listed:
            status, detail = "unfaithful", _difference(listed, said)
        elif not all(text.whole for text in draft[0]):
            status, detail = "truncated", f"the text reached the limit of {self._max_length} tokens"
        return Outcome(
            generated_text=best["text"],
            status=status,
            detail=detail,
            speaker_logprob=best["speaker_logprob"],
            score=best["score"],
            extra={_SPANS.name: best[_SPANS.name]}
            | ({_CANDIDATES.name: candidates} if self._wanted else {}),
        )

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        widths = Counter[int]()
        for row in rows:
            with suppress(BadRow):
                widths[len(read_entities(row[COLUMN], self._codec.types))] += 1
        if not widths:
            return []
        widest = self._codec.widest
        longer = sum(count for width, count in widths.items() if width > widest)
        return [
            f"Lists have {min(widths)} to {max(widths)} entities; training's have up to {widest}. "
            f"{longer:,} longer lists will be written in groups."
        ]

    def _search(self, keys: Sequence[Any]) -> list[list[_Text]]:
        decode, voice = self._system.decode, self._voice
        speaker: Speaker[Any] = self._parts["speaker"]
        inputs = list(map(voice.source, keys))
        if self._system.method == "distractor":
            speaker = Contrasting(speaker, decode.alpha, decode.belief, decode.plausible)
            inputs = list(zip(inputs, (voice.source(k, masked=True) for k in keys), strict=True))
        bound = voice.bind(Paced(speaker, FIRST_WORD, decode.word_bonus, decode.no_repeat), keys)
        found = beam_search(
            bound.speaker,
            list(zip(inputs, bound.rules, strict=True)),
            beam_size=self._beam_size,
            max_length=bound.max_length,
            length_penalty=decode.length_penalty,
            choose=choice_of(keys, decode.seed if decode.samples else None),
        )
        return [
            [_Text(*voice.read(each, key), each) for each in hypotheses[: self._wanted or 1]]
            for key, hypotheses in zip(keys, found, strict=True)
        ]

    def _candidate(
        self, groups: Sequence[Sequence[Named]], texts: Sequence[_Text]
    ) -> dict[str, Any]:
        parts, hypotheses = zip(texts, groups, strict=True), [each.hypothesis for each in texts]
        pieces = [_filled(piece, group) for each, group in parts for piece in each.pieces]
        text, spans = self._codec.text(pieces)
        return {
            "text": text,
            _SPANS.name: spans,
            "speaker_logprob": sum(h.logprob for h in hypotheses),
            "score": sum(h.normalised(self._system.decode.length_penalty) for h in hypotheses),
        }


def _filled(piece: Piece, listed: Sequence[Named]) -> str | Named:
    """A mention that a baseline says itself comes out as the list has it, too."""
    if isinstance(piece, Named):
        return next((e for e in listed if spelling(e.mention) == spelling(piece.mention)), piece)
    return listed[piece] if isinstance(piece, int) else piece


def _difference(listed: Sequence[str], said: Sequence[str]) -> str:
    faults = {"missing": Counter(listed) - Counter(said), "added": Counter(said) - Counter(listed)}
    lines = (f"{kind}: {', '.join(names)}" for kind, names in faults.items() if names)
    return "; ".join(lines) or "the entities are out of order"
