"""A system of an entities model, as the bulk path uses it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import torch

from raygen.config import System
from raygen.decoding.batches import in_batches
from raygen.decoding.choice import Sampled, seed_of, top_k
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Hypothesis, Speaker
from raygen.decoding.pacing import Paced
from raygen.decoding.quotas import Quota, Rationed
from raygen.decoding.search import beam_search
from raygen.errors import BadRow, Refused
from raygen.models import InjType
from raygen.models.list_decoder import Entities, Entity
from raygen.tasks.entities.codec import FIRST_WORD, Codec
from raygen.tasks.entities.lists import COLUMN, Named, find_entities, read_entities
from raygen.tasks.entities.mentions import spelling
from raygen.tasks.writer import Binding, Outcome, Request, Status, candidates_field

Draft = list[list[Hypothesis]]  # the best texts, each as one hypothesis a group

_SPAN = [
    ("start", pa.int32()),
    ("end", pa.int32()),
    ("type", pa.string()),
    ("mention", pa.string()),
]
_SPANS = pa.field("entity_spans", pa.list_(pa.struct(_SPAN)))
_CANDIDATES = candidates_field(_SPANS)


class EntityWriter:
    def __init__(
        self, codec: Codec, system: System, load_part: Callable[[str], Any], device: torch.device
    ) -> None:
        self._codec = codec
        self._system = system
        self._load_part = load_part
        self._device = device
        decode = system.decode
        self._wanted = decode.n_best or decode.samples
        self._beam_size = max(decode.beam_size, self._wanted or 1)
        self._max_length = decode.max_new_tokens or codec.max_length
        self.expected_columns = [codec.input_column]
        self.extra_fields = [_SPANS, _CANDIDATES] if self._wanted else [_SPANS]

    @cached_property
    def speaker(self) -> Any:
        model = self._load_part(self._system.parts["speaker"])
        if self._system.method == "distractor" and not isinstance(model, InjType):
            raise Refused("the distractor method needs an InjType speaker, not a baseline")
        return model

    def bind(self, sample: pa.Table) -> Binding:
        column = find_entities(sample, self._codec.input_column, "the input")
        carried = [name for name in sample.column_names if name != column]
        return Binding({COLUMN: column}, [column], carried, [])

    def parse(self, row: Mapping[str, Any]) -> Request:
        return self.request(read_entities(row[COLUMN], self._codec.types))

    def request(self, listed: Sequence[Named]) -> Request:
        """A list longer than training's is written a group at a time."""
        count = math.ceil(len(listed) / min(self._codec.widest, self._max_length))
        size = math.ceil(len(listed) / count)
        groups = [listed[start : start + size] for start in range(0, len(listed), size)]
        return Request(tuple(map(self._codec.encode, groups)), groups)

    def decode(self, keys: Sequence[Any]) -> list[Draft]:
        groups = [group for key in keys for group in key]
        search = partial(self._search, self.speaker)
        found = iter(in_batches(search, groups, len, self._beam_size, self._device))
        drafts = []
        for key in keys:
            pools = [next(found) for _ in key]
            places = range(min(self._wanted or 1, max(map(len, pools))))
            drafts.append([[pool[at % len(pool)] for pool in pools] for at in places])
        return drafts

    def render(self, request: Request, draft: Draft) -> Outcome:
        candidates = [self._candidate(request.content, hypotheses) for hypotheses in draft]
        best = candidates[0]
        listed = [spelling(mention) for group in request.content for mention, _ in group]
        said = [spelling(span["mention"]) for span in best[_SPANS.name]]
        status: Status = "ok"
        detail = None
        if said != listed:
            status, detail = "unfaithful", _difference(listed, said)
        elif not all(hypothesis.finished for hypothesis in draft[0]):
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

    def survey(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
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

    def _search(self, model: Any, groups: Sequence[Entities]) -> list[list[Hypothesis]]:
        decode = self._system.decode
        speaker: Speaker[Any] = model
        inputs: Sequence[Any] = groups
        if self._system.method == "distractor":
            speaker = Contrasting(speaker, decode.alpha, decode.belief)
            inputs = [(group, tuple(Entity(type=e.type) for e in group)) for group in groups]
        # Never the unknown word; and the baselines, which are not bound to the list, no `ENTITY`.
        counts = [(0, 0, len(group) if isinstance(model, InjType) else 0) for group in groups]
        speaker = Paced(speaker, FIRST_WORD, decode.word_bonus, decode.no_repeat)
        return beam_search(
            Rationed(speaker, deadline=self._max_length),
            [(source, Quota(count, count)) for source, count in zip(inputs, counts, strict=True)],
            beam_size=self._beam_size,
            max_length=self._max_length,
            length_penalty=decode.length_penalty,
            choose=Sampled([seed_of(decode.seed, g) for g in groups]) if decode.samples else top_k,
        )

    def _candidate(
        self, groups: Sequence[Sequence[Named]], hypotheses: Sequence[Hypothesis]
    ) -> dict[str, Any]:
        parts = zip(hypotheses, groups, strict=True)
        pieces = [piece for h, group in parts for piece in self._codec.pieces(h.tokens, group)]
        text, spans = self._codec.text(pieces)
        return {
            "text": text,
            _SPANS.name: spans,
            "speaker_logprob": sum(h.logprob for h in hypotheses),
            "score": sum(h.normalised(self._system.decode.length_penalty) for h in hypotheses),
        }


def _difference(listed: Sequence[str], said: Sequence[str]) -> str:
    faults = {"missing": Counter(listed) - Counter(said), "added": Counter(said) - Counter(listed)}
    lines = (f"{kind}: {', '.join(names)}" for kind, names in faults.items() if names)
    return "; ".join(lines) or "the entities are out of order"
